#include "shim/runtime/stderr_queue.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/runtime/log.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_backlog = std::size_t{1} << 20U;

// Setting O_NONBLOCK on stderr itself would set it for the shell too.
sys::Fd reopen_stderr(const struct stat& status) {
  sys::Fd reopened(S_ISFIFO(status.st_mode) || ::isatty(STDERR_FILENO) == 1
                       ? ::open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                       : -1);
  return reopened ? std::move(reopened) : sys::Fd::duplicate(STDERR_FILENO);
}

}  // namespace

StderrQueue::StderrQueue(sys::Loop& loop, std::string drop_hint)
    : loop_(loop), drop_hint_(std::move(drop_hint)) {
  struct stat status {};
  sys::check(::fstat(STDERR_FILENO, &status), "inspect stderr");
  is_socket_ = S_ISSOCK(status.st_mode);
  output_ = reopen_stderr(status);
  log::divert([this](std::string_view line) { add(line); });
}

StderrQueue::~StderrQueue() {
  log::divert({});
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (!write_some() && std::chrono::steady_clock::now() < deadline) {
    pollfd output{output_.get(), POLLOUT, 0};
    ::poll(&output, 1, 100);
  }
}

bool StderrQueue::add(std::string_view text) {
  if (backlog_.size() > most_backlog) {
    ++dropped_;
    return false;
  }
  backlog_ += text;
  flush();
  return true;
}

void StderrQueue::flush() {
  if (retry_ || (write_some() && dropped_ == 0)) {
    return;
  }
  retry_.emplace(loop_, 20ms, [this] {
    retry_.reset();
    if (dropped_ > 0 && write_some()) {
      log::write(log::Level::warn,
                 fmt::format("dropped {} lines that stderr did not take", std::exchange(dropped_, 0)),
                 drop_hint_);
    }
    flush();
  });
}

bool StderrQueue::write_some() {
  while (!backlog_.empty()) {
    const ssize_t size =
        is_socket_ ? ::send(output_.get(), backlog_.data(), backlog_.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                   : ::write(output_.get(), backlog_.data(), backlog_.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
      return false;
    }
    // After any other error there is nobody to tell.
    backlog_.erase(0, size <= 0 ? std::string::npos : static_cast<std::size_t>(size));
  }
  return true;
}

}  // namespace ranchshim::shim
