// The commands that init runs beside the workload, for `exec` and for health checks.
#pragma once

#include <poll.h>

#include <map>
#include <vector>

#include "shim/runtime/messages.h"
#include "tenants/spec/run_spec.h"

namespace ranchshim::shim {

// Trouble with one caller never reaches the tenant.
class ExecSessions {
 public:
  explicit ExecSessions(const tenants::RunSpec& spec) : spec_(spec) {}

  // `fds` are the command's three streams, and the channel on which it is answered.
  void start(const message::Exec& request, bool is_check, std::vector<sys::Fd>& fds);
  void add_to(std::vector<pollfd>& watched) const;
  // Passes the callers' signals on.
  void read_requests();
  void on_reaped(const sys::Reaped& child);

  // Once they have been sent TERM. A shell ignores that, and would keep the tenant from its restart, so HUP
  // and KILL follow.
  void hang_up();
  [[nodiscard]] bool is_hanging_up() const { return ending_since_ && !sessions_.empty(); }
  void signal_if_overdue() const;

 private:
  const tenants::RunSpec& spec_;
  // By their commands. Nothing: the caller has gone.
  std::map<pid_t, std::optional<sys::Channel>> sessions_;
  std::optional<std::chrono::steady_clock::time_point> ending_since_;
};

}  // namespace ranchshim::shim
