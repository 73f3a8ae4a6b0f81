#include "shim/launcher/id_claim.h"

#include <algorithm>
#include <random>
#include <set>

#include "netns/claims/labels.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "tenants/spec/neighbours.h"

namespace ranchshim::shim {
namespace {

std::set<tenants::IdRange> ranges_of_neighbours(const sys::Path& data_dir) {
  std::set<tenants::IdRange> ranges;
  for (const tenants::Status& tenant : tenants::tenants_around({data_dir})) {
    if (const auto identity = tenants::peek_identity(tenant.data_dir); identity && identity->ids) {
      ranges.insert(*identity->ids);
    }
  }
  return ranges;
}

}  // namespace

IdClaim::IdClaim(const tenants::Reservation& reservation, bool has_user_namespace)
    : range_(reservation.record ? reservation.record->ids : std::nullopt) {
  if (!has_user_namespace) {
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
  const std::set<tenants::IdRange> neighbours = ranges_of_neighbours(reservation.storage.data_dir);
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

}  // namespace ranchshim::shim
