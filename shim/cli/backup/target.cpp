#include "shim/cli/backup/target.h"

#include "shim/cli/steps/sole_use.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "tenants/config/load.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"
#include "tenants/spec/mounts.h"
#include "tenants/spec/neighbours.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"
#include "tenants/state/swap.h"
#include "tenants/state/vetting.h"

namespace ranchshim::shim {
namespace {

std::optional<tenants::Status> known_tenant(const std::string& name) {
  for (tenants::Status& tenant : tenants::all_tenants()) {
    if (tenant.name == name) {
      return std::move(tenant);
    }
  }
  return std::nullopt;
}

// By way of a Config, so that a directory that `run` refuses is refused here too.
sys::Path vetted_data_dir(const std::string& name, const std::string& data_dir) {
  const std::vector<tenants::Override> overrides{
      {"name", name, "NAME"},
      {"storage.data_dir", data_dir.empty() ? "" : sys::real_path(data_dir), "--data-dir"}};
  const tenants::Config config = tenants::load_config(std::nullopt, overrides);
  sys::Path chosen = tenants::choose_data_dir(config, tenants::Host::observe());
  tenants::require_not_nested(chosen, tenants::is_a_clusters_volume(chosen));
  for (const sys::MountEntry& mount : sys::read_mountinfo()) {
    if (mount.point != chosen && sys::is_within(mount.point, chosen)) {
      throw sys::Error(fmt::format("cannot restore into {}: {} is a mount point", chosen, mount.point),
                       "unmount it first; afterwards, move what was restored there onto that volume before "
                       "you mount it again");
    }
  }
  tenants::require_no_neighbour_within(chosen);
  tenants::require_no_tenant_beneath(chosen);
  return chosen;
}

sys::Path usual_data_dir(const std::string& name, const tenants::Label& label) {
  return label.in_place && name == label.name ? sys::Path(tenants::data_mount_point)
                                              : sys::Path(tenants::default_data_parent) / name;
}

// What `identity` claims that `other` claims too.
std::vector<std::string> shared_claims(const tenants::Identity& identity, const tenants::Status& other) {
  std::vector<std::string> shared;
  if (identity.address == other.address) {
    shared.push_back(fmt::format("the address {}", to_string(identity.address)));
  }
  if (identity.range && other.range && identity.range->overlaps(*other.range)) {
    shared.push_back(fmt::format("the port range {}", to_string(*identity.range)));
  }
  for (const netns::Publication& port : identity.ports) {
    if (std::ranges::any_of(other.ports, [&](const auto& theirs) { return netns::collide(port, theirs); })) {
      shared.push_back(fmt::format("port {} ({})", port.host_port.value(), port.name));
    }
  }
  return shared;
}

}  // namespace

Target choose_target(const RestoreOptions& options, const tenants::Label& label) {
  const std::string name = options.name.value_or(label.name);
  const auto known = known_tenant(name);
  if (known && known->state != tenants::State::stopped) {
    throw sys::Error(fmt::format("tenant \"{}\" is running", name),
                     fmt::format("stop it first (ranchshim stop {}), or restore under another name", name));
  }
  if (known && !options.data_dir) {
    tenants::require_no_copy(*known);
  }
  const sys::Path usual = known ? known->data_dir : usual_data_dir(name, label);
  Target target{name, vetted_data_dir(name, options.data_dir.value_or(usual))};
  if (options.from != "-" &&
      (sys::is_within(sys::real_path(options.from), target.data_dir) ||
       sys::is_within(sys::normal(std::filesystem::absolute(options.from)), target.data_dir))) {
    throw sys::Error(fmt::format("{} is inside {}, which a restore replaces", options.from, target.data_dir),
                     "move the backup out first");
  }
  require_sole_use(name, target.data_dir);
  return target;
}

void require_consent(const RestoreOptions& options, const Target& target, const sys::Dir& root) {
  if (!tenants::holds_data(root)) {
    return;
  }
  if (const auto holder = tenants::peek_identity(target.data_dir); holder && holder->name != target.name) {
    throw sys::Error(
        fmt::format(R"({} holds tenant "{}", not "{}")", target.data_dir, holder->name, target.name),
        fmt::format("choose another --data-dir, or replace that tenant by name: "
                    "ranchshim restore {} --replace ...",
                    holder->name));
  }
  if (!options.replace) {
    throw sys::Error(fmt::format("{} already holds data", target.data_dir),
                     "add --replace to delete that, or restore under another name or --data-dir");
  }
  if (!options.data_dir && tenants::is_in_place(target.data_dir)) {
    throw sys::Error(fmt::format("its data is {} itself", target.data_dir),
                     fmt::format("to replace that, say so: --data-dir {}", target.data_dir));
  }
}

void warn_of_collisions(const Target& target, const tenants::Identity& identity,
                        const std::string& original) {
  std::vector<tenants::Status> others = tenants::all_tenants();
  std::erase_if(others, [&](const tenants::Status& other) { return other.data_dir == target.data_dir; });
  if (original != target.name &&
      std::none_of(others.begin(), others.end(),
                   [&](const tenants::Status& other) { return other.name == original; })) {
    others.push_back(tenants::Status::of(identity, {}));
    others.back().name = original;
  }
  for (const tenants::Status& other : others) {
    if (const auto shared = shared_claims(identity, other); !shared.empty()) {
      const std::string which = other.name == target.name ? fmt::format(" in {}", other.data_dir) : "";
      log::warn(sys::Error(fmt::format("it cannot run on one node with \"{}\"{}: both claim {}", other.name,
                                       which, fmt::join(shared, ", ")),
                           "run one at a time, or give this one another network.address and port_range; "
                           "etcd's membership is tied to the address, so that needs a cluster reset"));
    }
  }
  if (original != target.name) {
    log::info("it keeps the hostname, machine id, token and certificates of \"{}\"", original);
  }
}

void announce(const Target& target, const tenants::Identity& identity) {
  if (const auto known = known_tenant(target.name); !known || known->data_dir == target.data_dir) {
    tenants::RuntimeEntry(target.name).publish(tenants::Status::of(identity, target.data_dir));
  }
}

}  // namespace ranchshim::shim
