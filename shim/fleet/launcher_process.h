// One launcher as `up` sees it: the process, its channel, and the log writer of its output.
#pragma once

#include <sys/resource.h>

#include <optional>
#include <string>
#include <vector>

#include "shim/fleet/console.h"
#include "shim/fleet/desired_state.h"
#include "shim/fleet/start_directory.h"
#include "shim/runtime/log.h"
#include "sys/channel.h"
#include "sys/events.h"
#include "sys/process.h"

namespace ranchshim::shim {

struct LauncherSettings {
  std::vector<std::string> flags;  // for `run`
  sys::Bytes log_size;
  rlimit file_limit{};  // as `up` found it
  StartDirectory start_directory;
  std::string program;  // by its path, where an upgrade puts the new one
};

class LauncherProcess {
 public:
  struct Shared {
    sys::Loop& loop;
    Console& console;
    const LauncherSettings& settings;
    const sys::Channel& writer_warnings;  // of the log writers
  };

  using OnReserved = std::function<void(const tenants::Status& claims)>;

  // `on_reserved` is called once the launcher holds its data directory, address and ports. The launcher does
  // not outlive this process.
  LauncherProcess(Shared shared, DesiredTenant tenant, const tenants::Neighbours& neighbours,
                  OnReserved on_reserved);
  LauncherProcess(const LauncherProcess&) = delete;
  LauncherProcess& operator=(const LauncherProcess&) = delete;

  [[nodiscard]] pid_t pid() const { return process_->pid(); }
  // Once the launcher has reserved, with the claims that it really holds.
  [[nodiscard]] const DesiredTenant& tenant() const { return tenant_; }
  [[nodiscard]] bool has_reserved() const { return has_reserved_; }
  // Why it has ended with 125 or the like, if it has said so.
  [[nodiscard]] const std::optional<sys::Error>& refusal() const { return refusal_; }
  [[nodiscard]] bool stopped_on_request() const { return stopped_on_request_; }
  // Once the launcher has ended and its output is written.
  [[nodiscard]] std::optional<sys::ExitStatus> outcome() const {
    return log_writer_ ? std::nullopt : status_;
  }

  // Whether it has ended or is about to, by all that it has said so far.
  bool is_ending();
  void stop();
  // For the caller that reaps all children. False where this one is not ours.
  bool take(const sys::Reaped& child);

 private:
  void read_packets();
  void start_log_writer();
  void on_launcher_ended(sys::ExitStatus status);
  void on_log_writer_ended(sys::ExitStatus status);

  Shared shared_;
  DesiredTenant tenant_;
  OnReserved on_reserved_;
  sys::Fd output_;  // kept open, so that a log writer's death sends the workload no SIGPIPE
  std::optional<sys::Channel> channel_;
  std::optional<sys::Watch> watch_;
  std::optional<sys::Child> log_writer_;
  std::optional<sys::Child> process_;
  std::optional<sys::Timer> deadline_;
  std::optional<sys::Timer> log_writer_pause_;
  std::optional<sys::ExitStatus> status_;
  std::optional<sys::Error> refusal_;
  bool has_reserved_ = false;
  bool has_said_end_ = false;
  bool stopped_on_request_ = false;
  bool is_stopping_ = false;
};

// Logs as that tenant's launcher would.
void log_for(const std::string& tenant, log::Level level, std::string_view message,
             std::string_view hint = {});

}  // namespace ranchshim::shim
