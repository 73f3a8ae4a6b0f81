// Child processes, their exit statuses, and the signals and descriptors that they inherit.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "sys/fd.h"

namespace ranchshim::sys {

struct ExitStatus {
  int code = 0;
  int signal = 0;  // 0 where the process exited by itself

  static ExitStatus from_wait(int wait_status);
  // As a shell reports it.
  [[nodiscard]] int number() const { return signal == 0 ? code : 128 + signal; }
};

// A child that is killed when this object ends. One that is in disk sleep dies later, and is not waited for.
class Child {
 public:
  // Runs `body` in a copy of this process, in the new `namespaces` (CLONE_NEW*), and exits with its
  // result. No destructor of the parent's objects runs there. The caller must have one thread.
  Child(int namespaces, const std::function<int()>& body);
  // One that raises no SIGCHLD and that reap_one() passes over, so that only its owner reaps it.
  static Child unseen(const std::function<int()>& body);
  Child(Child&& other) noexcept
      : pid_(other.pid_), is_unseen_(other.is_unseen_), status_(std::exchange(other.status_, ExitStatus{})) {}
  Child& operator=(Child&&) = delete;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const noexcept { return pid_; }
  void signal(int number) const noexcept;
  ExitStatus wait() noexcept;
  // False where it still lives after that long.
  bool wait_for(std::chrono::milliseconds limit) noexcept;
  // For a caller that reaps all its children in one place.
  void mark_reaped(ExitStatus status) noexcept { status_ = status; }

 private:
  explicit Child(pid_t pid) : pid_(pid), is_unseen_(true) {}

  pid_t pid_;
  bool is_unseen_ = false;
  std::optional<ExitStatus> status_;
};

struct Reaped {
  pid_t pid = 0;
  ExitStatus status;
};

// Any one child that has ended, without waiting.
std::optional<Reaped> reap_one();
bool has_children();

// Blocks the signals and returns a non-blocking descriptor from which to read them. That works for a
// PID 1 too, to which the kernel delivers no signal that has its default disposition.
Fd catch_signals(const std::vector<int>& signals);
std::optional<int> read_signal(int fd);
// Default dispositions and an empty mask, as a program expects to find them.
void reset_signals();
std::string signal_name(int number);

// Closes every descriptor above 2 but those named.
void close_other_fds(std::initializer_list<int> kept);
// Opens /dev/null on any of 0, 1 and 2 that is closed, so that no file of ours takes its place.
void fill_standard_fds();

// Raises the soft limit on open files to the hard one, and returns the limit as it was.
rlimit raise_file_limit();

// The soft one.
std::size_t file_limit();

// Whether the process exists, and is no zombie.
bool is_alive(pid_t pid);

// The path by which this program was executed. After an upgrade the new one is there.
std::string program_path();

// With the program's name. Some words may be empty.
std::vector<std::string> read_cmdline();
// The null-terminated array that exec takes. It points into `strings`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

}  // namespace ranchshim::sys
