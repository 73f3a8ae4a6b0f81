#include "shim/sandbox/init.h"

#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <thread>

#include "shim/runtime/messages.h"
#include "shim/sandbox/exec_sessions.h"
#include "shim/sandbox/filesystem.h"
#include "shim/sandbox/leftovers.h"
#include "shim/sandbox/mount_guard.h"
#include "shim/sandbox/next_start.h"
#include "shim/sandbox/seccomp.h"
#include "shim/sandbox/spawn.h"
#include "shim/sandbox/workload_remains.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

void wait_for_network(const sys::Channel& launcher) {
  if (!receive(launcher)) {
    throw sys::Error("the launcher is gone");
  }
}

void set_up(const InitSetup& setup, const sys::Channel& launcher) {
  sys::check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the tenant's life to the launcher's");
  ::prctl(PR_SET_NAME, "ranchshim-init");
  // A terminal's signals then reach the workload once, by way of the launcher.
  sys::check(::setsid(), "start a session");
  for (int number = STDOUT_FILENO; const int fd : setup.output) {
    sys::check(fd < 0 ? 0 : ::dup2(fd, number), "hand the tenant its output");
    ++number;
  }
  // Here and not in the launcher, which must not wait while a large /tmp is emptied.
  setup.data_dir.prepare(setup.spec.mounts);
  setup.tree.enter();
  if (setup.users != nullptr) {
    setup.users->join_owned_namespaces();
  }
  const std::string& hostname = setup.spec.hostname;
  sys::check(::sethostname(hostname.data(), hostname.size()), "set the hostname to {}", hostname);

  Filesystem filesystem(setup.spec.mounts, setup.tree, setup.spec.files, setup.users);
  // Init is confined as its children are, or they could have it act for them.
  const tenants::SecurityConfig& security = setup.spec.security;
  if (security.seccomp) {
    deny_host_wide_calls();
  }
  // The launcher's rules may be what loads conntrack, whose settings are among those to shadow.
  wait_for_network(launcher);
  filesystem.prepare_shadows(setup.spec.shadow_files);
  if (setup.users != nullptr) {
    filesystem.cross_over([&] { setup.users->become_root(launcher); });
  }
  filesystem.finish();
  make_symlinks(setup.spec.mounts.symlinks);

  sys::close_other_fds({launcher.fd()});
  sys::check(::setrlimit(RLIMIT_NOFILE, &setup.file_limit), "restore the limit on open files");
  // Init must still be able to signal a workload that has become another user.
  sys::drop_capabilities(security.drop_capabilities, sys::Capability{CAP_KILL});
}

void tell(const sys::Channel& launcher, const Message& message) noexcept try {
  send(launcher, message);
} catch (const sys::Error&) {
  return;
}

class Init {
 public:
  Init(const tenants::RunSpec& spec, const sys::Channel& launcher)
      : spec_(spec),
        launcher_(launcher),
        signals_(sys::catch_signals(handled_signals())),
        mounts_(spec_),
        sessions_(spec_),
        workload_pid_(spawn(spec.workload, std::nullopt)) {
    send(launcher_, message::Started{});
  }

  // Our exit would kill the tenant outright, so after an error of ours the launcher stops it in order.
  void serve() {
    for (bool has_failed = false;;) {
      try {
        if (!take_turn()) {
          return;
        }
      } catch (const std::exception& error) {
        if (!std::exchange(has_failed, true)) {
          tell(launcher_, message::Trouble{fmt::format("its init has failed: {}", error.what()), "", true});
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
      }
    }
  }

 private:
  // False once there is nothing left to wait for.
  bool take_turn() {
    if (remains_ && remains_->are_gone()) {
      remains_.reset();
      send(launcher_, message::OnlyPodsLeft{});
    }
    if (is_ending_ && !(leftovers_ ? leftovers_->any_may_end() : sys::has_children())) {
      return false;
    }
    if (wait_for_events()) {
      check_mounts();
    }
    read_signals();
    sessions_.read_requests();
    sessions_.signal_if_overdue();
    return !launcher_.is_readable() || obey_launcher();
  }

  // True where the mount table has changed.
  [[nodiscard]] bool wait_for_events() const {
    std::vector<pollfd> watched{
        {mounts_.fd(), POLLPRI, 0}, {signals_.get(), POLLIN, 0}, {launcher_.fd(), POLLIN, 0}};
    sessions_.add_to(watched);
    // A pod's processes are not our children, so nothing tells us of their end.
    const int milliseconds = leftovers_ || remains_ || sessions_.is_hanging_up() ? 50 : -1;
    sys::check(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), milliseconds)),
               "wait for events in init");
    return watched.front().revents != 0;
  }

  void check_mounts() {
    for (const message::Trouble& trouble : mounts_.check()) {
      tell(launcher_, trouble);
    }
  }

  void signal_workload(int number) const {
    if (workload_pid_) {
      ::kill(*workload_pid_, number);
    }
  }

  void read_signals() {
    while (const auto number = sys::read_signal(signals_.get())) {
      if (*number != SIGCHLD) {
        signal_workload(*number);
      }
    }
    while (const auto child = sys::reap_one()) {
      if (child->pid == workload_pid_) {
        on_workload_ended(child->status);
      } else {
        sessions_.on_reaped(*child);
      }
    }
  }

  void on_workload_ended(sys::ExitStatus status) {
    const pid_t session = std::exchange(workload_pid_, std::nullopt).value();
    send(launcher_, message::Exited{status});
    if (keeps_pods_) {
      remains_.emplace(session, spec_.runtime);
    } else {
      end_the_rest();
    }
  }

  void keep_pods(bool keeps) {
    keeps_pods_ = keeps;
    if (!keeps && !workload_pid_ && !is_ending_) {
      end_the_rest();
    }
  }

  void start_again(const sys::Fd& next) try {
    apply_next_start(sys::read_all(next.get(), "the next start"), spec_);
    mounts_.guard_files(spec_);
    keeps_pods_ = false;
    workload_pid_ = spawn(spec_.workload, std::nullopt);
    send(launcher_, message::Started{});
  } catch (const std::exception& error) {
    send(launcher_, message::Failed::from(error));
    mounts_.guard_files(spec_);
    end_the_rest();
  }

  // TERM rather than the KILL of a dying namespace, so that etcd closes cleanly. The launcher keeps the time.
  void end_the_rest() {
    is_ending_ = true;
    remains_.reset();
    if (!spec_.runtime.shim_prefix.empty()) {
      leftovers_.emplace(spec_.runtime.shim_prefix);
    }
    ::kill(-1, SIGTERM);
    sessions_.hang_up();
    ::kill(-1, SIGCONT);
  }

  bool obey_launcher() {
    auto delivery = receive(launcher_);
    if (!delivery) {
      return false;
    }
    const Message& order = delivery->message;
    const bool has_session = delivery->fds.size() == 4;
    if (const auto* signal = std::get_if<message::Signal>(&order)) {
      signal_workload(signal->number);
    } else if (const auto* exec = std::get_if<message::Exec>(&order); exec != nullptr && has_session) {
      sessions_.start(*exec, false, delivery->fds);
    } else if (const auto* check = std::get_if<message::RunCheck>(&order); check != nullptr && has_session) {
      sessions_.start({check->command, ""}, true, delivery->fds);
    } else if (std::holds_alternative<message::CheckMounts>(order)) {
      check_mounts();
    } else if (const auto* pods = std::get_if<message::KeepPods>(&order)) {
      keep_pods(pods->keeps);
    } else if (std::holds_alternative<message::StartAgain>(order) && !is_ending_) {
      start_again(delivery->fds.at(0));
    }
    return true;
  }

  tenants::RunSpec spec_;
  const sys::Channel& launcher_;
  sys::Fd signals_;
  MountGuard mounts_;
  ExecSessions sessions_;
  std::optional<pid_t> workload_pid_;
  bool keeps_pods_ = false;
  bool is_ending_ = false;
  std::optional<WorkloadRemains> remains_;
  std::optional<Leftovers> leftovers_;
};

}  // namespace

std::vector<int> handled_signals() {
  return {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
}

int run_init(const InitSetup& setup, const sys::Channel& launcher) {
  try {
    set_up(setup, launcher);
    Init(setup.spec, launcher).serve();
    return tenants::exit_status::success;
  } catch (const std::exception& error) {
    tell(launcher, message::Failed::from(error));
    return tenants::exit_status::refused;
  }
}

}  // namespace ranchshim::shim
