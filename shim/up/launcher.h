// One launcher as `up` sees it: the process, its channel, and the scribe of its output.
#pragma once

#include <sys/resource.h>

#include <optional>
#include <string>
#include <vector>

#include "shim/events.h"
#include "shim/output/log.h"
#include "shim/up/console.h"
#include "shim/up/roster.h"
#include "sys/channel.h"
#include "sys/process.h"

namespace ranchshim::shim {

struct LauncherSettings {
  std::vector<std::string> flags;  // for `run`
  sys::Bytes log_size;
  rlimit file_limit{};  // as `up` found it
};

class Launcher {
 public:
  struct Shared {
    Loop& loop;
    Console& console;
    const LauncherSettings& settings;
    const sys::Channel& complaints;  // of the scribes
  };

  // `on_tenancy` is called once the launcher holds its data directory, address and ports. The launcher does
  // not outlive this process.
  Launcher(Shared shared, TenantSpec tenant, const Neighbours& neighbours, Callback on_tenancy);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  [[nodiscard]] pid_t pid() const { return process_->pid(); }
  [[nodiscard]] bool took_tenancy() const { return took_tenancy_; }
  [[nodiscard]] bool stopped_on_request() const { return stopped_on_request_; }
  // Once the launcher has ended and its output is written.
  [[nodiscard]] std::optional<sys::ExitStatus> outcome() const { return scribe_ ? std::nullopt : status_; }

  void stop();
  // For the caller that reaps all children. False where this one is not ours.
  bool take(const sys::Reaped& child);

 private:
  void read_packets();
  void start_scribe();
  void on_launcher_ended(sys::ExitStatus status);
  void on_scribe_ended(sys::ExitStatus status);

  Shared shared_;
  TenantSpec tenant_;
  Callback on_tenancy_;
  sys::Fd output_;  // kept open, so that a scribe's death sends the workload no SIGPIPE
  std::optional<sys::Channel> channel_;
  std::optional<Watch> watch_;
  std::optional<sys::Child> scribe_;
  std::optional<sys::Child> process_;
  std::optional<Timer> deadline_;
  std::optional<Timer> scribe_pause_;
  std::optional<sys::ExitStatus> status_;
  bool took_tenancy_ = false;
  bool stopped_on_request_ = false;
  bool is_stopping_ = false;
};

// Logs as that tenant's launcher would.
void log_for(const std::string& tenant, log::Level level, std::string_view message,
             std::string_view hint = {});

}  // namespace ranchshim::shim
