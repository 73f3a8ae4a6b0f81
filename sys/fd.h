// The owner of a file descriptor, and whole reads and writes on one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace ranchshim::sys {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) noexcept : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  static Fd duplicate(int fd);

  [[nodiscard]] int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }
  [[nodiscard]] int release() noexcept { return std::exchange(fd_, -1); }
  void reset() noexcept;

  // A path that names this very object, for calls that take no descriptor.
  [[nodiscard]] std::string proc_path() const;

 private:
  int fd_ = -1;
};

// Enough for the mount table of a node with tens of thousands of mounts.
inline constexpr std::size_t default_read_limit = std::size_t{64} << 20U;

// Reads to the end. `name` is for errors; more than `limit` bytes is one (EFBIG).
std::string read_all(int fd, std::string_view name, std::size_t limit = default_read_limit);
void write_all(int fd, std::string_view data, std::string_view name);

}  // namespace ranchshim::sys
