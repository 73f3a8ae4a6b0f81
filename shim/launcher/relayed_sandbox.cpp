#include "shim/launcher/relayed_sandbox.h"

#include "shim/runtime/log.h"
#include "sys/files.h"

namespace ranchshim::shim {

RelayedSandbox::RelayedSandbox(sys::Loop& loop, const SandboxResources& held, tenants::RunSpec spec,
                               Sandbox::Listener listener)
    : home_(held.home),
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
  if (next.mounts.volumes != spec_.mounts.volumes) {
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

void RelayedSandbox::start_again(tenants::RunSpec next, Sandbox::Listener listener) {
  update(next);
  use_resolvers(next.network.resolvers);
  spec_ = std::move(next);
  output_->resume();
  sandbox_.set_listener(std::move(listener));
  sandbox_.start_again(spec_);
}

void RelayedSandbox::update(const tenants::RunSpec& wanted) {
  sandbox_.change_limits(home_, wanted.limits);
  spec_.limits = wanted.limits;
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
