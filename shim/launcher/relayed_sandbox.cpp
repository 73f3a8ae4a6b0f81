#include "shim/launcher/relayed_sandbox.h"

#include "shim/launcher/gate/memory_room.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "tenants/state/disk_quota.h"

namespace ranchshim::shim {

RelayedSandbox::RelayedSandbox(sys::Loop& loop, const SandboxResources& held, tenants::RunSpec spec,
                               Sandbox::Listener listener)
    : home_(held.home),
      data_dir_(held.data_dir.root()),
      spec_(std::move(spec)),
      pinned_(spec_.cluster ? pinned_files(spec_) : FileIds{}),
      output_(spec_.cluster ? std::make_unique<OutputRelay>(loop, spec_.secrets) : nullptr),
      sandbox_(loop, held, spec_, output_ ? output_->inputs() : inherited_output, std::move(listener)) {}

RelayedSandbox::FileIds RelayedSandbox::pinned_files(const tenants::RunSpec& spec) {
  std::vector<sys::Path> paths;
  std::ranges::transform(spec.mounts.volumes, std::back_inserter(paths), &tenants::Volume::source);
  // An overlay does not follow its lower layer.
  if (spec.mounts.root == tenants::Root::overlay && spec.cluster && spec.cluster->program) {
    paths.push_back(*spec.cluster->program);
  }
  FileIds ids;
  for (const sys::Path& path : paths) {
    const auto status = sys::stat_path(path);
    ids[path] = status ? std::pair(status->st_dev, status->st_ino) : std::pair<dev_t, ino_t>();
  }
  return ids;
}

std::optional<std::string> RelayedSandbox::find_misfit(const tenants::RunSpec& next) const {
  if (needs_first_quota(next)) {
    return "its files are not under a disk quota yet";
  }
  if (lacks_room(next.limits)) {
    return "it uses more than its new memory limit";
  }
  if (next.mounts.volumes != spec_.mounts.volumes || next.mounts.covers != spec_.mounts.covers) {
    return "its mounts have changed";
  }
  if (next.network.inner_subnets != spec_.network.inner_subnets) {
    return "its cluster or service range has changed";
  }
  for (const auto& [path, id] : pinned_files(next)) {
    if (!pinned_.contains(path) || pinned_.at(path) != id) {
      return fmt::format("{} has been replaced, and its mounts still show the old one", path);
    }
  }
  return std::nullopt;
}

std::optional<sys::Path> RelayedSandbox::find_replaced_program() const {
  const auto program = spec_.cluster ? spec_.cluster->program : std::nullopt;
  return program && pinned_.contains(*program) && pinned_.at(*program) != pinned_files(spec_).at(*program)
             ? program
             : std::nullopt;
}

bool RelayedSandbox::lacks_room(const cgroups::Limits& limits) const {
  return limits.memory && limits.memory != sandbox_.limits().memory &&
         *limits.memory < sandbox_.tree().load().memory.working_set;
}

void RelayedSandbox::require_room(const cgroups::Limits& limits) const {
  if (limits.memory && lacks_room(limits)) {
    throw sys::Error(fmt::format("cannot limit its memory to {}: it uses {}", to_string(*limits.memory),
                                 in_mebibytes(sandbox_.tree().load().memory.working_set)),
                     "choose a higher limit, or first have the tenant use less")
        .about("resources.memory");
  }
}

void RelayedSandbox::start_again(tenants::RunSpec next, Sandbox::Listener listener) {
  update(next);
  use_resolvers(next.network.resolvers);
  spec_ = std::move(next);
  output_->resume();
  sandbox_.set_listener(std::move(listener));
  sandbox_.start_again(spec_);
}

bool RelayedSandbox::needs_first_quota(const tenants::RunSpec& next) const {
  return next.mounts.disk_limit && !spec_.mounts.disk_limit && !tenants::find_project(data_dir_);
}

void RelayedSandbox::set_other_limits(const tenants::RunSpec& spec) const {
  sandbox_.network().set_max_connections(spec.network.max_connections);
  set_disk_limit(spec);
}

void RelayedSandbox::set_disk_limit(const tenants::RunSpec& spec) const {
  if (const auto project = spec.mounts.disk_limit || spec_.mounts.disk_limit
                               ? tenants::find_project(data_dir_)
                               : std::nullopt) {
    sys::set_quota(data_dir_, *project, spec.mounts.disk_limit.value_or(sys::Bytes{}));
  }
}

void RelayedSandbox::update(const tenants::RunSpec& wanted) {
  if (needs_first_quota(wanted)) {
    throw sys::Error(
        "cannot put a running tenant under its first disk quota: each of its files must join it",
        fmt::format("set resources.disk in the tenant file, and run ranchshim restart {} --fresh",
                    spec_.name));
  }
  try {
    set_other_limits(wanted);
    sandbox_.change_limits(home_, wanted.limits);
  } catch (const sys::Error&) {
    set_other_limits(spec_);
    throw;
  }
  spec_.limits = wanted.limits;
  spec_.mounts.disk_limit = wanted.mounts.disk_limit;
  spec_.network.max_connections = wanted.network.max_connections;
  spec_.health = wanted.health;
  spec_.stop_timeout = wanted.stop_timeout;
}

void RelayedSandbox::use_resolvers(const std::vector<netns::IpAddress>& resolvers) {
  if (resolvers.empty() || resolvers == spec_.network.resolvers) {
    return;
  }
  sandbox_.network().set_resolvers(resolvers);
  spec_.network.resolvers = resolvers;
  std::vector<std::string> names;
  std::ranges::transform(resolvers, std::back_inserter(names),
                         [](const netns::IpAddress& address) { return to_string(address); });
  log::info("the node's resolvers have changed; queries now go to {}", fmt::join(names, ", "));
}

}  // namespace ranchshim::shim
