#include "shim/cli/commands/pseudo_terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "sys/error.h"

namespace ranchshim::shim {
namespace {

constexpr std::size_t block_size = 4096;
// More than a pseudo-terminal holds, so that all is shown; bounded, as a background job may write on.
constexpr int most_blocks_to_drain = 256;

bool is_terminal(int fd) {
  return ::isatty(fd) != 0;
}

// A background job that reads its terminal is stopped.
bool may_read(int fd) {
  const pid_t foreground = ::tcgetpgrp(fd);
  return is_terminal(fd) && (foreground < 0 || foreground == ::getpgrp());
}

}  // namespace

PseudoTerminal::PseudoTerminal() : reads_input_(may_read(STDIN_FILENO)) {
  for (const int fd : {STDIN_FILENO, STDERR_FILENO, STDOUT_FILENO}) {
    screen_ = is_terminal(fd) ? fd : screen_;
  }
  if (screen_ < 0) {
    return;
  }
  master_ = sys::Fd(
      sys::check(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK), "open a pseudo-terminal"));
  sys::check(::unlockpt(master_.get()), "unlock a pseudo-terminal");
  slave_ = sys::Fd(sys::check(::ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                              "open a pseudo-terminal"));
  copy_size();

  termios outer{};
  sys::check(::tcgetattr(screen_, &outer), "read the terminal's settings");
  termios inner = outer;
  if (reads_input_ && is_terminal(STDOUT_FILENO)) {
    termios raw = outer;
    ::cfmakeraw(&raw);
    sys::check(::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw), "put the terminal into raw mode");
    saved_ = outer;
  } else {
    // The caller's terminal goes on echoing and translating; twice would show.
    inner.c_lflag &= ~static_cast<tcflag_t>(ECHO);
    inner.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  }
  ::tcsetattr(slave_.get(), TCSANOW, &inner);
}

PseudoTerminal::~PseudoTerminal() {
  if (saved_) {
    ::tcsetattr(STDIN_FILENO, TCSADRAIN, &*saved_);
  }
}

std::array<int, 3> PseudoTerminal::streams() const {
  std::array<int, 3> streams{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  for (int& fd : streams) {
    fd = is_terminal(fd) ? slave_.get() : fd;
  }
  return streams;
}

pollfd PseudoTerminal::inner_watch() const {
  return {master_.get(), static_cast<short>(typed_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
}

pollfd PseudoTerminal::outer_watch() const {
  return {reads_input_ && typed_.empty() ? STDIN_FILENO : -1, POLLIN, 0};
}

void PseudoTerminal::pump(bool input_is_ready) {
  if (!in_use()) {
    return;
  }
  if (input_is_ready) {
    read_input();
  }
  if (const ssize_t taken = typed_.empty() ? 0 : ::write(master_.get(), typed_.data(), typed_.size());
      taken > 0) {
    typed_.erase(0, static_cast<std::size_t>(taken));
  }
  show_output();
}

void PseudoTerminal::drain() {
  for (int block = 0; in_use() && block < most_blocks_to_drain && show_output(); ++block) {
  }
}

void PseudoTerminal::copy_size() const {
  winsize size{};
  if (in_use() && ::ioctl(screen_, TIOCGWINSZ, &size) == 0) {
    ::ioctl(master_.get(), TIOCSWINSZ, &size);
  }
}

void PseudoTerminal::read_input() {
  std::array<char, block_size> block{};
  const ssize_t count = ::read(STDIN_FILENO, block.data(), block.size());
  if (count > 0) {
    typed_.assign(block.data(), static_cast<std::size_t>(count));
  } else if (count == 0 || errno != EAGAIN) {
    reads_input_ = false;
    typed_ = static_cast<char>(CEOF);
  }
}

bool PseudoTerminal::show_output() {
  std::array<char, block_size> block{};
  const ssize_t count = ::read(master_.get(), block.data(), block.size());
  if (count > 0) {
    sys::write_all(screen_, {block.data(), static_cast<std::size_t>(count)}, "to the terminal");
  }
  return count > 0;
}

}  // namespace ranchshim::shim
