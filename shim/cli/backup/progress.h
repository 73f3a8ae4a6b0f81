// A progress bar on stderr, where that is a terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace ranchshim::shim {

class Progress {
 public:
  [[nodiscard]] static bool is_shown();

  // With no `total` it only counts.
  explicit Progress(std::optional<std::uint64_t> total) : total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  // Clears its line for the next message.
  ~Progress();

  void update(std::uint64_t done);

 private:
  std::optional<std::uint64_t> total_;
  bool is_shown_ = is_shown();
  std::chrono::steady_clock::time_point next_draw_;
};

// "12.5 MiB"
std::string describe_size(std::uint64_t bytes);

}  // namespace ranchshim::shim
