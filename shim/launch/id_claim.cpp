#include "shim/launch/id_claim.h"

#include <unistd.h>

#include <algorithm>
#include <random>
#include <set>

#include "netns/labels.h"
#include "shim/output/log.h"
#include "shim/state/registry.h"
#include "sys/files.h"
#include "tenants/places.h"

namespace ranchshim::shim {
namespace {

std::set<tenants::IdRange> ranges_of_neighbours(const sys::Path& data_dir) {
  std::set<tenants::IdRange> ranges;
  const auto note = [&](const std::optional<tenants::Identity>& identity) {
    if (identity && identity->ids) {
      ranges.insert(*identity->ids);
    }
  };
  for (const Status& tenant : all_tenants()) {
    note(tenants::peek_identity(tenant.data_dir));
  }
  for (const tenants::StoredTenant& tenant : tenants::tenants_stored_in(data_dir.parent_path())) {
    note(tenant.identity);
  }
  return ranges;
}

bool anyone_can_enter(const sys::Path& directory) {
  const auto status = sys::stat_path(directory);
  return status && (status->st_mode & S_IXOTH) != 0 &&
         (!directory.has_relative_path() || anyone_can_enter(directory.parent_path()));
}

}  // namespace

IdClaim::IdClaim(const tenants::Plan& plan, const std::optional<tenants::Identity>& recorded)
    : range_(recorded ? recorded->ids : std::nullopt) {
  if (!plan.config.security.user_namespace) {
    return;
  }
  std::vector<tenants::IdRange> usable =
      tenants::usable_id_ranges(sys::read_file_if_exists("/etc/subuid").value_or("") + '\n' +
                                sys::read_file_if_exists("/etc/subgid").value_or(""));
  if (range_) {
    if (std::binary_search(usable.begin(), usable.end(), *range_) && try_take(*range_)) {
      return;
    }
    log::write(log::Level::warn,
               fmt::format("the recorded ids {} are someone else's here, so the tenant gets others",
                           to_string(*range_)),
               "its files keep their owners");
  }
  const std::set<tenants::IdRange> neighbours = ranges_of_neighbours(plan.mounts.data_dir);
  // At random, since launchers in other containers share the kernel but cannot be seen.
  std::shuffle(usable.begin(), usable.end(), std::mt19937(std::random_device()()));
  for (const tenants::IdRange range : usable) {
    if (!neighbours.contains(range) && try_take(range)) {
      return;
    }
  }
  throw sys::Error(
      "cannot give the tenant a range of ids: other tenants, /etc/subuid and /etc/subgid have them all",
      "remove a tenant, or shorten the ranges in those files");
}

bool IdClaim::try_take(tenants::IdRange range) {
  auto hold = netns::try_claim_ids(range.first);
  if (hold) {
    hold_ = std::move(*hold);
    range_ = range;
  }
  return hold.has_value();
}

void guard_mapped_data(const tenants::DataDir& data_dir) {
  // Being a mount point saves a folder from a rename only within that mount namespace, and the tenant can
  // make others. Nothing can be renamed through a mount that has no id for its group.
  sys::check(::fchown(data_dir.own().fd(), static_cast<uid_t>(-1), tenants::IdRange::size),
             "set the group of {}", data_dir.own().path());

  // What the tenant's root writes is the real root's on disk, setuid programs too.
  const sys::Path parent = data_dir.root().path().parent_path();
  if (!anyone_can_enter(parent)) {
    return;
  }
  if (parent == sys::real_path(tenants::default_data_parent)) {
    sys::check(::chmod(parent.c_str(), S_IRWXU), "close {} to other users", parent);
  } else if (::getpid() != 1) {
    log::write(
        log::Level::warn,
        fmt::format("this machine's users can reach {}, where the tenant can leave setuid-root programs",
                    data_dir.root().path()),
        "keep storage.data_dir beneath a directory of mode 700");
  }
}

}  // namespace ranchshim::shim
