#include "shim/supervisor/supervisor.h"

#include <unistd.h>

#include <array>

#include "shim/launch/instance.h"
#include "shim/output/log.h"
#include "shim/supervisor/control.h"
#include "shim/supervisor/diagnosis.h"

namespace ranchshim::shim {
namespace {

class Supervisor {
 public:
  Supervisor(const Tenancy& tenancy, sys::Fd signals)
      : tenancy_(tenancy),
        status_(Status::of(tenancy.identity(), tenancy.plan().mounts.data_dir)),
        signals_(std::move(signals)),
        signal_watch_(loop_, signals_.get(), [this] { read_signals(); }),
        control_(loop_, tenancy.entry().control_socket(),
                 [this](Delivery& request, sys::Channel& caller) { answer(request, caller); }) {
    status_.launcher_pid = ::getpid();
  }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  ~Supervisor() {
    instance_.reset();
    status_.pid = status_.launcher_pid = std::nullopt;
    enter(State::stopped);
  }

  int run() {
    instance_.emplace(loop_, tenancy_, Instance::Listener{[this] { on_started(); }, [this] { wind_down(); }});
    status_.pid = instance_->pid();
    enter(State::starting);
    loop_.run();
    return status_.last_exit.value().status;
  }

 private:
  void enter(State state) noexcept {
    status_.state = state;
    try {
      tenancy_.entry().publish(status_);
    } catch (const sys::Error& error) {
      log::warn(error);
    }
  }

  void on_started() {
    log::info("started at {}", to_string(status_.address));
    if (status_.state == State::starting) {
      enter(State::ready);
    }
  }

  void read_signals() {
    while (const auto number = sys::read_signal(signals_.get())) {
      if (*number == SIGTERM || *number == SIGINT) {
        stop(*number);
      } else if (*number != SIGCHLD) {
        instance_->signal_workload(*number);
      }
    }
    // As a container's PID 1 we inherit orphans too.
    while (const auto child = sys::reap_one()) {
      if (child->pid == instance_->pid()) {
        conclude(child->status);
      }
    }
  }

  void answer(Delivery& request, sys::Channel& caller) {
    const std::vector<sys::Fd>& fds = request.fds;
    if (const auto* exec = std::get_if<message::Exec>(&request.message); exec != nullptr && fds.size() == 3) {
      instance_->exec(*exec, std::array{fds[0].get(), fds[1].get(), fds[2].get()}, caller);
    } else if (std::holds_alternative<message::Stop>(request.message)) {
      // The copy is left for our exit to close: that tells the caller that all has been let go.
      static_cast<void>(sys::Fd::duplicate(caller.fd()).release());
      stop(SIGTERM);
    }
  }

  void stop(int signal) {
    evidence_.was_stopped = evidence_.was_stopped || !deadline_;
    instance_->signal_workload(signal);
    wind_down();
  }

  // One deadline covers the workload and whatever it leaves behind.
  void wind_down() {
    if (deadline_) {
      return;
    }
    enter(State::stopping);
    const sys::Duration timeout = tenancy_.plan().config.lifecycle.stop_timeout;
    deadline_.emplace(loop_, timeout, [this, timeout] {
      log::write(log::Level::warn, fmt::format("killing what is left after {}", sys::to_string(timeout)),
                 "if it needs longer to end cleanly, raise lifecycle.stop_timeout");
      evidence_.killed_after = timeout;
      instance_->kill();
    });
  }

  void conclude(sys::ExitStatus init_status) {
    evidence_.status = instance_->conclude(init_status);
    evidence_.usage = instance_->usage();
    status_.last_exit = diagnose(evidence_);
    log::info("{}", status_.last_exit->detail);
    loop_.stop();
  }

  const Tenancy& tenancy_;
  Status status_;
  Loop loop_;
  sys::Fd signals_;
  Watch signal_watch_;
  ControlServer control_;
  std::optional<Instance> instance_;
  std::optional<Timer> deadline_;
  Evidence evidence_;
};

}  // namespace

int supervise(const Tenancy& tenancy, sys::Fd signals) {
  // A reader of our stderr that has gone must not take the tenant with it.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  return Supervisor(tenancy, std::move(signals)).run();
}

}  // namespace ranchshim::shim
