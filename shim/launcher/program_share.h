// Gets a tenant's k3s programs from the store before each start, and keeps them there while they are in use.
#pragma once

#include <map>
#include <optional>

#include "shim/runtime/worker_process.h"
#include "tenants/distro/shared_programs.h"

namespace ranchshim::shim {

class ProgramShare {
 public:
  explicit ProgramShare(sys::Loop& loop) : loop_(loop) {}

  // Those of the last fetch. Nothing where it has failed, or there was no `k3s`.
  [[nodiscard]] const std::optional<tenants::SharedPrograms>& programs() const { return programs_; }

  // `on_done` is called at once where there is no `k3s`. A failure is only a warning: the tenant can extract
  // its own. Pods that are kept still run the shims of the earlier ones.
  void fetch(const std::optional<sys::Path>& k3s, bool keeps_pods, const sys::Callback& on_done);
  void cancel();

 private:
  void finish(const std::string& key, std::optional<sys::Error> error, const sys::Callback& on_done);

  sys::Loop& loop_;
  std::optional<tenants::SharedPrograms> programs_;
  std::map<std::string, sys::Fd> holds_;
  std::optional<WorkerProcess> worker_;
  std::optional<sys::Timer> deadline_;
};

}  // namespace ranchshim::shim
