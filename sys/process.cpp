#include "sys/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <set>

#include <sys/auxv.h>
#include "sys/directory.h"
#include "sys/error.h"
#include "sys/files.h"
#include "sys/retry.h"
#include "sys/text.h"

namespace ranchshim::sys {
namespace {

// Without a new stack the system call behaves as fork does, which glibc's wrapper cannot.
pid_t raw_clone(int flags) {
  const long pid = ::syscall(SYS_clone, static_cast<unsigned long>(flags), nullptr, nullptr, nullptr, 0L);
  return static_cast<pid_t>(
      check(pid, "start a process{}", (flags & ~CSIGNAL) != 0 ? " in new namespaces" : ""));
}

pid_t fork_into(int namespaces) {
  return namespaces == 0 ? check(::fork(), "start a process") : raw_clone(namespaces | SIGCHLD);
}

// False before Linux 5.9.
bool close_ranges_around(const std::set<int>& kept) {
  unsigned first = STDERR_FILENO + 1;
  for (auto fd = kept.upper_bound(STDERR_FILENO); fd != kept.end(); ++fd) {
    const auto next_kept = static_cast<unsigned>(*fd);
    if (first < next_kept && ::close_range(first, next_kept - 1, 0) < 0) {
      return false;
    }
    first = next_kept + 1;
  }
  return ::close_range(first, ~0U, 0) == 0;
}

// An exception must not unwind into the parent's half of the stack: noexcept ends the child instead.
[[noreturn]] void run_child(const std::function<int()>& body) noexcept {
  ::_exit(body());
}

}  // namespace

ExitStatus ExitStatus::from_wait(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    return {.code = 0, .signal = WTERMSIG(wait_status)};
  }
  return {.code = WEXITSTATUS(wait_status), .signal = 0};
}

Child::Child(int namespaces, const std::function<int()>& body) : pid_(fork_into(namespaces)) {
  if (pid_ == 0) {
    run_child(body);
  }
}

Child Child::unseen(const std::function<int()>& body) {
  const pid_t pid = raw_clone(0);
  if (pid == 0) {
    run_child(body);
  }
  return Child(pid);
}

Child::~Child() {
  // reap_one() finds the others.
  static std::vector<pid_t> unreaped;
  std::erase_if(unreaped, [](pid_t pid) { return ::waitpid(pid, nullptr, WNOHANG | __WCLONE) != 0; });
  signal(SIGKILL);
  if (!wait_for(std::chrono::milliseconds(100)) && is_unseen_) {
    unreaped.push_back(pid_);
  }
}

bool Child::wait_for(std::chrono::milliseconds limit) noexcept {
  for (Retry retry(limit); !status_;) {
    if (int wait_status = 0; ::waitpid(pid_, &wait_status, WNOHANG | __WALL) != 0) {
      status_ = ExitStatus::from_wait(wait_status);
    } else if (!retry.wait()) {
      return false;
    }
  }
  return true;
}

void Child::signal(int number) const noexcept {
  if (!status_) {
    ::kill(pid_, number);
  }
}

ExitStatus Child::wait() noexcept {
  if (!status_) {
    int wait_status = 0;
    TEMP_FAILURE_RETRY(::waitpid(pid_, &wait_status, __WALL));
    status_ = ExitStatus::from_wait(wait_status);
  }
  return *status_;
}

std::optional<Reaped> reap_one() {
  int wait_status = 0;
  const pid_t pid = ::waitpid(-1, &wait_status, WNOHANG);
  if (pid <= 0) {
    return std::nullopt;
  }
  return Reaped{pid, ExitStatus::from_wait(wait_status)};
}

bool has_children() {
  siginfo_t info{};
  return ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

Fd catch_signals(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) {
    sigaddset(&set, number);
  }
  check(::sigprocmask(SIG_BLOCK, &set, nullptr), "block signals");
  // Whoever started us may have left SIGCHLD ignored, and the kernel would then discard exit statuses.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  return Fd(check(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "listen for signals"));
}

std::optional<int> read_signal(int fd) {
  signalfd_siginfo info{};
  if (::read(fd, &info, sizeof info) != sizeof info) {
    return std::nullopt;
  }
  return static_cast<int>(info.ssi_signo);
}

void reset_signals() {
  // Not through glibc, which refuses the two signals that it reserves. All zeros is SIG_DFL.
  constexpr std::array<std::uint64_t, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, NSIG / 8);
  }
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

std::string signal_name(int number) {
  const char* const name = ::sigabbrev_np(number);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", number);
}

void close_other_fds(std::initializer_list<int> kept) {
  if (close_ranges_around(kept)) {
    return;
  }
  const std::vector<std::string> names = Dir::open("/proc/self/fd").list();
  for (const std::string& name : names) {
    const int fd = parse_number<int>(name).value_or(0);
    if (fd > STDERR_FILENO && std::find(kept.begin(), kept.end(), fd) == kept.end()) {
      ::close(fd);
    }
  }
}

void fill_standard_fds() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) {
      // NOLINTNEXTLINE(android-cloexec-open): the workload inherits it
      check(::open("/dev/null", O_RDWR), "open /dev/null");
    }
  }
}

rlimit raise_file_limit() {
  rlimit original{};
  check(::getrlimit(RLIMIT_NOFILE, &original), "read the limit on open files");
  const rlimit raised{original.rlim_max, original.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &raised);
  return original;
}

std::size_t file_limit() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  return limit.rlim_cur;
}

bool is_alive(pid_t pid) {
  return link_target(fmt::format("/proc/{}/ns/mnt", pid)).has_value();
}

std::string program_path() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr,cppcoreguidelines-pro-type-reinterpret-cast)
  const Path given = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
  return given.is_absolute() && !is_within(given, "/proc") ? given : real_path("/proc/self/exe");
}

std::vector<std::string> read_cmdline() {
  const std::string line = read_file("/proc/self/cmdline");
  std::vector<std::string> arguments;
  for (std::size_t start = 0; start < line.size(); start += arguments.back().size() + 1) {
    arguments.emplace_back(&line[start]);
  }
  return arguments;
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace ranchshim::sys
