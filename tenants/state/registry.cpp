#include "tenants/state/registry.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "sys/files.h"
#include "sys/retry.h"
#include "sys/text.h"
#include "tenants/name.h"
#include "tenants/places.h"
#include "tenants/state/data_dir.h"
#include "tenants/state/exit_log.h"
#include "tenants/state/locations.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::tenants {
namespace {

// A stopped tenant's entry says nothing once its data has gone, or has passed to another name.
std::optional<Status> known_at_runtime(const std::string& name) {
  auto status = read_runtime_status(name);
  if (status && status->state == State::stopped) {
    const auto identity = peek_identity(status->data_dir);
    if (!identity || identity->name != name) {
      return std::nullopt;
    }
  }
  return status;
}

Status as_stored(const Identity& identity, const sys::Path& data_dir) {
  Status status = Status::of(identity, data_dir);
  status.last_exit = last_recorded_exit(data_dir);
  return status;
}

std::vector<std::string_view> names_of(const std::vector<Status>& tenants) {
  std::vector<std::string_view> names;
  std::transform(tenants.begin(), tenants.end(), std::back_inserter(names),
                 [](const Status& tenant) -> std::string_view { return tenant.name; });
  return names;
}

std::string hint_for_none() {
  return ::geteuid() == 0 ? "start one with ranchshim run, or name its directory with --data-dir"
                          : "tenants' state is for root alone: use sudo";
}

Status only_one(const std::vector<Status>& tenants) {
  if (tenants.empty()) {
    throw sys::Error("there is no tenant here", hint_for_none());
  }
  if (tenants.size() > 1) {
    throw sys::Error(fmt::format("there are {} tenants", tenants.size()),
                     fmt::format("name one of: {}", fmt::join(names_of(tenants), ", ")));
  }
  return tenants.front();
}

Status stored_in(const sys::Path& data_dir, const std::optional<std::string>& name) {
  const auto identity = read_identity(data_dir);
  if (!identity) {
    throw sys::Error(fmt::format("{} holds no tenant", data_dir),
                     "name the directory that has a .ranchshim folder");
  }
  if (name && *name != identity->name) {
    throw sys::Error(fmt::format(R"({} holds tenant "{}", not "{}")", data_dir, identity->name, *name),
                     "check the name and the directory");
  }
  const auto known = known_at_runtime(identity->name);
  return known && known->data_dir == data_dir ? *known : as_stored(*identity, data_dir);
}

Status named(const std::string& name) {
  require_valid_name(name);
  if (auto known = known_at_runtime(name)) {
    return std::move(*known);
  }
  const std::vector<Status> tenants = all_tenants();
  for (const Status& tenant : tenants) {
    if (tenant.name == name) {
      return tenant;
    }
  }
  if (const auto noted = noted_location(name)) {
    static_cast<void>(read_identity(*noted));
    throw sys::Error(
        fmt::format("tenant \"{}\" had its data in {}, which does not hold it now", name, *noted),
        fmt::format("mount that volume; or, to forget the tenant, run ranchshim remove {}", name));
  }
  // Where the record is there but cannot be read, this says why.
  static_cast<void>(read_identity(sys::Path(default_data_parent) / name));
  throw sys::Error(fmt::format("there is no tenant \"{}\"", name),
                   tenants.empty() ? hint_for_none()
                                   : fmt::format("did you mean \"{}\"? ranchshim list shows them all",
                                                 sys::nearest(name, names_of(tenants))));
}

}  // namespace

std::vector<Status> all_tenants() {
  std::map<std::string, Status> by_name;
  for (const std::string& name : runtime_names()) {
    if (auto status = known_at_runtime(name)) {
      by_name.emplace(name, std::move(*status));
    }
  }
  for (const std::string& name : names_with_location()) {
    const auto data_dir = by_name.contains(name) ? std::nullopt : noted_location(name);
    if (const auto identity = data_dir ? peek_identity(*data_dir) : std::nullopt;
        identity && identity->name == name) {
      by_name.emplace(name, as_stored(*identity, *data_dir));
    }
  }
  std::vector<StoredTenant> stored = tenants_stored_in(default_data_parent);
  std::stable_partition(stored.begin(), stored.end(), [](const StoredTenant& tenant) {
    return tenant.data_dir.filename() == tenant.identity.name;
  });
  if (auto identity = peek_identity(data_mount_point)) {
    stored.push_back({data_mount_point, std::move(*identity)});
  }
  for (const auto& [data_dir, identity] : stored) {
    if (!by_name.contains(identity.name)) {
      by_name.emplace(identity.name, as_stored(identity, sys::real_path(data_dir)));
    }
  }
  std::vector<Status> tenants;
  tenants.reserve(by_name.size());
  for (auto& [name, status] : by_name) {
    tenants.push_back(std::move(status));
  }
  return tenants;
}

Status find_tenant(const std::optional<std::string>& name, const std::optional<std::string>& data_dir) {
  if (data_dir) {
    return stored_in(sys::real_path(*data_dir), name);
  }
  return name ? named(*name) : only_one(all_tenants());
}

void require_no_copy(const Status& tenant) {
  if (tenant.data_dir.filename() != tenant.name &&
      tenant.data_dir.parent_path() == sys::real_path(default_data_parent)) {
    throw sys::Error(
        fmt::format("{} holds tenant \"{}\", but by its name may be a copy", tenant.data_dir, tenant.name),
        "name the directory that you mean with --data-dir");
  }
}

Status find_running_tenant(const std::optional<std::string>& name) {
  std::vector<Status> tenants = name ? std::vector{named(*name)} : all_tenants();
  const auto is_stopped = [](const Status& tenant) { return tenant.state == State::stopped; };
  if (!std::ranges::all_of(tenants, is_stopped)) {
    std::erase_if(tenants, is_stopped);
  }
  Status tenant = only_one(tenants);
  // A launcher makes its runtime entry again soon after that is deleted.
  for (sys::Retry retry(std::chrono::seconds(3)); has_unseen_launcher(tenant) && retry.wait();) {
    tenant = known_at_runtime(tenant.name).value_or(tenant);
  }
  return tenant;
}

bool has_unseen_launcher(const Status& tenant) {
  return tenant.state == State::stopped && DataDir::find_lock(tenant.data_dir) == DataDir::Term::indefinite;
}

}  // namespace ranchshim::tenants
