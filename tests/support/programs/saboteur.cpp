// Runs a launcher, and at one of its system calls makes that call fail or kills the launcher. It acts from
// outside, through seccomp. It ends when every process has, with the launcher's status as a shell gives it.
//
// usage: saboteur fail|kill changes|all launcher|tenant NUMBER PROGRAM [ARGUMENT...]
//
// NUMBER counts the calls that change something, or all that can fail: the launcher's own, or those of the
// processes that it makes, up to the workload's exec. The call that was hit is named on stderr.
#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>

#include "sys/error.h"
#include "sys/files.h"
#include "sys/process.h"
#include "sys/text.h"

namespace {

using namespace ranchshim;

constexpr std::string_view changes =
    "bind bpf capset chdir chown clone clone3 execve fchmod fchown fchownat fcntl flock fsync listen mkdir "
    "mkdirat mknodat mount mount_setattr move_mount open_tree pivot_root prctl renameat rmdir seccomp "
    "sendmsg "
    "sendto setgroups sethostname setns setresgid setresuid setsid socket socketpair symlink symlinkat "
    "umount2 "
    "unlinkat unshare write";
// Not epoll_ctl: Asio does not check it for its own timer. A limit on watches would also refuse ours, which
// are.
constexpr std::string_view others =
    "close_range epoll_create1 eventfd2 faccessat2 getdents64 getrandom newfstatat openat read "
    "readlink "
    "readlinkat recvfrom recvmsg setsockopt signalfd4 statfs timerfd_create";
constexpr int listener_fd = 200;

using CallNames = std::map<int, std::string>;

struct Sabotage {
  bool kills = false;
  bool aims_at_launcher = false;
  int steps_left = 0;
};

CallNames name_calls(const std::string& list) {
  CallNames names;
  for (const std::string_view name : sys::split(list)) {
    names.emplace(::seccomp_syscall_resolve_name(std::string(name).c_str()), name);
  }
  return names;
}

// It stops until its parent has taken the listener: any call that could hand that over is in the filter.
int become_launcher(const CallNames& calls, char** command) {
  auto* const filter = ::seccomp_init(SCMP_ACT_ALLOW);
  ::seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0);
  for (const auto& [number, name] : calls) {
    ::seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, number, 0, nullptr);
  }
  sys::check(::seccomp_load(filter), "load the filter");
  sys::check(::dup3(::seccomp_notify_fd(filter), listener_fd, O_CLOEXEC), "keep the listener");
  sys::check(::raise(SIGSTOP), "wait for the saboteur");
  return sys::check(::execvp(command[0], command), "run {}", command[0]);
}

// UBSan tests whether memory can be read by writing it to a pipe. A launch writes to none.
bool is_sanitizers_probe(std::string_view call, const seccomp_notif& request) {
  const auto file = call == "write"
                        ? sys::stat_path(fmt::format("/proc/{}/fd/{}", request.pid, request.data.args[0]))
                        : std::nullopt;
  return file && S_ISFIFO(file->st_mode);
}

class Saboteur {
 public:
  Saboteur(Sabotage sabotage, CallNames calls, pid_t launcher)
      : sabotage_(sabotage), calls_(std::move(calls)), launcher_(launcher) {}

  void answer(int listener) {
    seccomp_notif request{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0) {
      return;  // the caller has died
    }
    seccomp_notif_resp response{
        .id = request.id, .val = 0, .error = 0, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    const std::string& call = calls_.at(request.data.nr);
    if (!is_sanitizers_probe(call, request) && is_step(call, static_cast<pid_t>(request.pid) == launcher_) &&
        --sabotage_.steps_left == 0) {
      fmt::print(stderr, "saboteur: hit {}\n", call);
      if (sabotage_.kills) {
        ::kill(launcher_, SIGKILL);
      } else {
        response.error = -ENOMEM;
        response.flags = 0;
      }
    }
    ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
  }

 private:
  bool is_step(std::string_view call, bool is_launchers) {
    // What comes before is the dynamic loader's.
    has_begun_ = has_begun_ || call == "fcntl";
    if (is_launchers) {
      return has_begun_ && sabotage_.aims_at_launcher;
    }
    const bool is_workloads = has_workload_;
    has_workload_ = has_workload_ || call == "execve";
    return !is_workloads && !sabotage_.aims_at_launcher;
  }

  Sabotage sabotage_;
  CallNames calls_;
  pid_t launcher_;
  bool has_begun_ = false;
  bool has_workload_ = false;
};

int run(Sabotage sabotage, const CallNames& calls, char** command) {
  sys::Child launcher(0, [&] { return become_launcher(calls, command); });
  sys::check(::waitpid(launcher.pid(), nullptr, WUNTRACED), "wait for the filter");
  const auto process = static_cast<int>(sys::check(::syscall(SYS_pidfd_open, launcher.pid(), 0), "watch it"));
  const auto listener =
      static_cast<int>(sys::check(::syscall(SYS_pidfd_getfd, process, listener_fd, 0), "take the listener"));
  launcher.signal(SIGCONT);

  Saboteur saboteur(sabotage, calls, launcher.pid());
  std::array<pollfd, 2> watched{{{listener, POLLIN, 0}, {process, POLLIN, 0}}};
  while ((watched[0].revents & POLLHUP) == 0) {
    sys::check(::poll(watched.data(), watched.size(), -1), "wait for a call");
    if ((watched[0].revents & POLLIN) != 0) {
      saboteur.answer(listener);
    }
    // An unreaped process may count as a user of the filter.
    if (watched[1].revents != 0) {
      launcher.wait();
      watched[1].fd = -1;
    }
  }
  return launcher.wait().number();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> words(argv, argv + argc);
  const Sabotage sabotage{.kills = words.at(1) == "kill",
                          .aims_at_launcher = words.at(3) == "launcher",
                          .steps_left = sys::parse_number<int>(words.at(4)).value()};
  return run(sabotage, name_calls(fmt::format("{} {}", changes, words.at(2) == "all" ? others : "")),
             argv + 5);
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "saboteur: %s\n", error.what()));
  return EXIT_FAILURE;
}
