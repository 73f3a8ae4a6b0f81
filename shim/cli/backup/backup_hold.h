// Keeps a tenant from running for as long as it lives: by the data directory's lock, or by asking the
// launcher that has it. The kernel ends either when this process dies.
#pragma once

#include <chrono>
#include <optional>

#include "sys/channel.h"
#include "tenants/state/data_dir.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

class BackupHold {
 public:
  // Refuses a running tenant unless `may_stop` is set.
  BackupHold(const tenants::Status& tenant, bool may_stop);

  // A launcher takes its tenant back from a copy that makes no progress. Call this at each step.
  void renew();
  // Throws where the tenant may have run since.
  void require_unbroken() const;

 private:
  std::optional<tenants::DataDir> locked_;
  std::optional<sys::Channel> launcher_;
  std::chrono::steady_clock::time_point next_renewal_;
};

}  // namespace ranchshim::shim
