// Writes to stderr without ever waiting for its reader: lines queue up to a limit, and are then dropped and
// counted.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sys/events.h"
#include "sys/fd.h"

namespace ranchshim::shim {

// The process's log goes here for as long as it exists.
class StderrQueue {
 public:
  // `drop_hint` goes with the warning of dropped lines.
  StderrQueue(sys::Loop& loop, std::string drop_hint);
  StderrQueue(const StderrQueue&) = delete;
  StderrQueue& operator=(const StderrQueue&) = delete;
  // Gives the reader a moment for what is left.
  ~StderrQueue();

  [[nodiscard]] bool is_empty() const { return backlog_.empty(); }
  // False where it was dropped.
  bool add(std::string_view text);

 private:
  void flush();
  // Whether all is written.
  bool write_some();

  sys::Loop& loop_;
  std::string drop_hint_;
  sys::Fd output_;
  bool is_socket_ = false;
  std::string backlog_;
  std::size_t dropped_ = 0;
  std::optional<sys::Timer> retry_;
};

}  // namespace ranchshim::shim
