// A sandbox between two runs. Its pods go on serving while their Kubernetes is down.
#pragma once

#include <memory>

#include "shim/launcher/relayed_sandbox.h"

namespace ranchshim::shim {

class IdleSandbox {
 public:
  IdleSandbox(sys::Loop& loop, std::unique_ptr<RelayedSandbox> relayed,
              std::function<void(const std::optional<sys::Error>&)> on_outage);

  [[nodiscard]] RelayedSandbox& relayed() const { return *relayed_; }
  [[nodiscard]] bool is_ending() const { return deadline_.has_value(); }

  // Sends the pods TERM, and kills what is left after `grace`. The caller sees init end.
  void end(sys::Duration grace);
  // For the next run.
  std::unique_ptr<RelayedSandbox> release() { return std::move(relayed_); }

 private:
  sys::Loop& loop_;
  std::unique_ptr<RelayedSandbox> relayed_;
  std::optional<sys::Timer> deadline_;
};

}  // namespace ranchshim::shim
