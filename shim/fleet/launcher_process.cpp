#include "shim/fleet/launcher_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>

#include "shim/fleet/handover.h"
#include "shim/fleet/log_writer.h"
#include "shim/runtime/messages.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;

// Beyond stop_timeout, for a launcher to clean up while hundreds of others do.
constexpr sys::Duration cleaning_time = 2min;
// For a log writer to empty the pipe once its launcher has ended.
constexpr sys::Duration writing_time = 10s;

// A new program, not just a fork: a tenant's init is a copy of its launcher, and our memory holds every
// tenant's `env`.
int become_launcher(const std::vector<std::string>& command, const LauncherSettings& settings, pid_t up,
                    int output, int channel) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != up) {
    return tenants::exit_status::refused;
  }
  // Ctrl-C and a hang-up are for `up` to act on.
  ::setsid();
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  ::dup2(channel, handover_fd);
  ::fcntl(handover_fd, F_SETFD, 0);
  ::setrlimit(RLIMIT_NOFILE, &settings.file_limit);
  settings.start_directory.enter();
  ::unsetenv("NOTIFY_SOCKET");
  sys::reset_signals();
  ::execv(settings.program.c_str(), sys::c_strings(command).data());
  // It has been removed, or is being replaced at this moment.
  ::execv("/proc/self/exe", sys::c_strings(command).data());
  ::dprintf(handover_fd, "ranchshim: cannot start a launcher: %m\n");
  return tenants::exit_status::refused;
}

}  // namespace

LauncherProcess::LauncherProcess(Shared shared, DesiredTenant tenant, const tenants::Neighbours& neighbours,
                                 OnReserved on_reserved)
    : shared_(shared), tenant_(std::move(tenant)), on_reserved_(std::move(on_reserved)) {
  std::array<int, 2> pipe{};
  sys::check(::pipe2(pipe.data(), O_CLOEXEC), "open a pipe");
  output_ = sys::Fd(pipe[0]);
  const sys::Fd input(pipe[1]);
  // A workload that drops root may still open /dev/stdout.
  ::fchmod(input.get(), 0622);
  std::pair<sys::Channel, sys::Channel> ends = sys::Channel::pair();
  send_handover(ends.first, {tenant_.text, neighbours});

  std::vector<std::string> command{"ranchshim", "run", "--for-up", "--config=" + tenant_.file.native()};
  command.insert(command.end(), shared.settings.flags.begin(), shared.settings.flags.end());
  process_.emplace(0, [&, up = ::getpid()] {
    return become_launcher(command, shared.settings, up, input.get(), ends.second.fd());
  });
  channel_.emplace(std::move(ends.first));
  watch_.emplace(shared.loop, channel_->fd(), [this] { read_packets(); });
}

bool LauncherProcess::is_ending() {
  read_packets();
  return has_said_end_ || status_;
}

void LauncherProcess::stop() {
  if (std::exchange(is_stopping_, true) || status_) {
    return;
  }
  process_->signal(SIGTERM);
  deadline_.emplace(shared_.loop, tenant_.stop_timeout + cleaning_time, [this] {
    log_for(tenant_.name, log::Level::warn, "killing its launcher, which does not end");
    process_->signal(SIGKILL);
  });
}

bool LauncherProcess::take(const sys::Reaped& child) {
  if (!status_ && child.pid == process_->pid()) {
    on_launcher_ended(child.status);
    return true;
  }
  if (log_writer_ && child.pid == log_writer_->pid()) {
    on_log_writer_ended(child.status);
    return true;
  }
  return false;
}

void LauncherProcess::read_packets() {
  while (watch_ && channel_->is_readable()) {
    const auto packet = channel_->receive();
    if (!packet) {
      watch_.reset();
    } else if (packet->data.starts_with(reservation_held)) {
      // An older release sends no status.
      if (const std::string status = packet->data.substr(reservation_held.size()); !status.empty()) {
        tenant_.claims = tenants::parse_status(status, "a launcher's report");
      }
      has_reserved_ = true;
      // Until now the data directory may have been missing, or another's.
      start_log_writer();
      on_reserved_(tenant_.claims);
    } else if (packet->data == stop_on_request || packet->data == end_by_itself) {
      has_said_end_ = true;
      stopped_on_request_ = packet->data == stop_on_request;
    } else if (packet->data.starts_with(launch_refused)) {
      refusal_ = std::get<message::Failed>(decode(packet->data.substr(launch_refused.size()))).error();
    } else if (packet->data.ends_with('\n')) {
      shared_.console.add(packet->data);
    }
  }
}

void LauncherProcess::start_log_writer() {
  log_writer_pause_.reset();
  try {
    log_writer_.emplace(0, [this] {
      return run_log_writer(tenant_, shared_.settings.log_size, output_.get(), shared_.writer_warnings);
    });
  } catch (const sys::Error& error) {
    log_for(tenant_.name, log::Level::warn, fmt::format("its output has to wait: {}", error.what()),
            "raise the limit on processes or memory around ranchshim up");
    log_writer_pause_.emplace(shared_.loop, 5s, [this] { start_log_writer(); });
  }
}

void LauncherProcess::on_launcher_ended(sys::ExitStatus status) {
  process_->mark_reaped(status);
  read_packets();
  status_ = status;
  if (log_writer_pause_) {
    start_log_writer();
  }
  deadline_.emplace(shared_.loop, writing_time, [this] {
    if (log_writer_) {
      log_writer_->signal(SIGKILL);
    }
  });
}

void LauncherProcess::on_log_writer_ended(sys::ExitStatus status) {
  log_writer_->mark_reaped(status);
  log_writer_.reset();
  if (status.number() != tenants::exit_status::success && !status_) {
    log_for(tenant_.name, log::Level::warn,
            fmt::format("the writer of its log ended with status {}; starting another", status.number()));
    log_writer_pause_.emplace(shared_.loop, 1s, [this] { start_log_writer(); });
  }
}

void log_for(const std::string& tenant, log::Level level, std::string_view message, std::string_view hint) {
  log::set_tenant(tenant);
  log::write(level, message, hint);
  log::set_tenant({});
}

}  // namespace ranchshim::shim
