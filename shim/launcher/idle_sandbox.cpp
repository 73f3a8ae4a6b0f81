#include "shim/launcher/idle_sandbox.h"

#include "shim/runtime/log.h"

namespace ranchshim::shim {

IdleSandbox::IdleSandbox(sys::Loop& loop, std::unique_ptr<RelayedSandbox> relayed,
                         std::function<void(const std::optional<sys::Error>&)> on_outage)
    : loop_(loop), relayed_(std::move(relayed)) {
  const auto on_damage = [this](const sys::Error& error) {
    log::write(log::Level::warn, fmt::format("ending its pods: {}", error.what()), error.hint());
    end(relayed_->spec().stop_timeout);
  };
  relayed_->sandbox().set_listener({[] {}, [] {}, on_damage, std::move(on_outage)});
}

void IdleSandbox::end(sys::Duration grace) {
  if (!deadline_) {
    deadline_.emplace(loop_, grace, [this] { relayed_->sandbox().kill(); });
    relayed_->sandbox().keep_pods(false);
  }
}

}  // namespace ranchshim::shim
