#include "shim/sandbox/init.h"

#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <map>

#include "shim/runtime/messages.h"
#include "shim/sandbox/filesystem.h"
#include "shim/sandbox/leftovers.h"
#include "shim/sandbox/seccomp.h"
#include "shim/sandbox/spawn.h"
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

  sys::close_other_fds({launcher.fd()});
  sys::check(::setrlimit(RLIMIT_NOFILE, &setup.file_limit), "restore the limit on open files");
  // Init must still be able to signal a workload that has become another user.
  sys::drop_capabilities(security.drop_capabilities, sys::Capability{CAP_KILL});
}

// Trouble with one caller of `exec` must not end the tenant.
void answer(const sys::Channel& session, const Message& message) noexcept {
  try {
    send(session, message);
  } catch (const sys::Error&) {
    return;
  }
}

class Init {
 public:
  Init(const tenants::RunSpec& spec, const sys::Channel& launcher)
      : spec_(spec),
        launcher_(launcher),
        signals_(sys::catch_signals(handled_signals())),
        workload_pid_(spawn(spec.workload, std::nullopt)) {
    send(launcher_, message::Started{});
  }

  void serve() {
    while (workload_pid_ || (leftovers_ ? leftovers_->any_may_end() : sys::has_children())) {
      wait_for_events();
      read_signals();
      read_sessions();
      if (launcher_.is_readable() && !obey_launcher()) {
        return;
      }
    }
  }

 private:
  void wait_for_events() const {
    std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}, {launcher_.fd(), POLLIN, 0}};
    for (const auto& [pid, session] : sessions_) {
      watched.push_back({session.fd(), POLLIN, 0});
    }
    // A pod's processes are not our children, so nothing tells us of their end.
    const int milliseconds = leftovers_ ? 50 : -1;
    sys::check(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), milliseconds)),
               "wait for events in init");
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
        end_the_rest(child->status);
      } else if (const auto session = sessions_.extract(child->pid)) {
        answer(session.mapped(), message::Exited{child->status});
      }
    }
  }

  // TERM rather than the KILL of a dying namespace, so that etcd closes cleanly. The launcher keeps the time.
  void end_the_rest(sys::ExitStatus workload_status) {
    workload_pid_.reset();
    send(launcher_, message::Exited{workload_status});
    if (!spec_.unawaited_processes.empty()) {
      leftovers_.emplace(spec_.unawaited_processes);
    }
    ::kill(-1, SIGTERM);
    ::kill(-1, SIGCONT);
  }

  void read_sessions() {
    std::erase_if(sessions_, [](const auto& entry) {
      const auto& [pid, session] = entry;
      if (!session.is_readable()) {
        return false;
      }
      const auto number = requested_signal(session);
      // A caller that has gone is like a terminal that has hung up.
      ::kill(-pid, number.value_or(SIGHUP));
      return !number;
    });
  }

  static std::optional<int> requested_signal(const sys::Channel& session) {
    try {
      const auto delivery = receive(session);
      const auto* const signal = delivery ? std::get_if<message::Signal>(&delivery->message) : nullptr;
      return signal != nullptr ? std::optional(signal->number) : std::nullopt;
    } catch (const sys::Error&) {
      return std::nullopt;
    }
  }

  bool obey_launcher() {
    auto delivery = receive(launcher_);
    if (!delivery) {
      return false;
    }
    if (const auto* signal = std::get_if<message::Signal>(&delivery->message)) {
      signal_workload(signal->number);
    } else if (const auto* exec = std::get_if<message::Exec>(&delivery->message);
               exec != nullptr && delivery->fds.size() == 4) {
      start_command(*exec, delivery->fds);
    }
    return true;
  }

  void start_command(const message::Exec& request, std::vector<sys::Fd>& fds) {
    sys::Channel session(std::move(fds[3]));
    try {
      if (!workload_pid_) {
        throw sys::Error("the tenant is stopping", "wait until it runs again");
      }
      tenants::Workload command = spec_.workload;
      for (const auto& [name, value] : spec_.exec_environment) {
        command.environment[name] = value;
      }
      command.command = request.command;
      if (!request.terminal_type.empty()) {
        command.environment["TERM"] = request.terminal_type;
      }
      const pid_t pid = spawn(command, Streams{fds[0].get(), fds[1].get(), fds[2].get()});
      sessions_.emplace(pid, std::move(session));
    } catch (const sys::Error& error) {
      answer(session, message::Failed::from(error));
    }
  }

  const tenants::RunSpec& spec_;
  const sys::Channel& launcher_;
  sys::Fd signals_;
  std::optional<pid_t> workload_pid_;
  std::optional<Leftovers> leftovers_;
  std::map<pid_t, sys::Channel> sessions_;  // the callers of `exec`, by their commands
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
    answer(launcher, message::Failed::from(error));
    return tenants::exit_status::refused;
  }
}

}  // namespace ranchshim::shim
