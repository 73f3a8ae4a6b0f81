#include "sys/fd.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "sys/error.h"

namespace ranchshim::sys {

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    reset();
    fd_ = other.release();
  }
  return *this;
}

Fd Fd::duplicate(int fd) {
  return Fd(check(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "duplicate descriptor {}", fd));
}

void Fd::reset() noexcept {
  if (fd_ >= 0) {
    ::close(release());
  }
}

std::string Fd::proc_path() const {
  return fmt::format("/proc/self/fd/{}", fd_);
}

std::string read_all(int fd, std::string_view name, std::size_t limit) {
  std::string data;
  std::array<char, 4096> block{};
  while (const ssize_t count =
             check(TEMP_FAILURE_RETRY(::read(fd, block.data(), block.size())), "read {}", name)) {
    data.append(block.data(), static_cast<std::size_t>(count));
    if (data.size() > limit) {
      throw Error(fmt::format("cannot read {}: it is larger than {} bytes", name, limit), {}, EFBIG);
    }
  }
  return data;
}

void write_all(int fd, std::string_view data, std::string_view name) {
  while (!data.empty()) {
    const ssize_t count = check(TEMP_FAILURE_RETRY(::write(fd, data.data(), data.size())), "write {}", name);
    data.remove_prefix(static_cast<std::size_t>(count));
  }
}

}  // namespace ranchshim::sys
