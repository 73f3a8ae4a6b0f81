// What `up` shows on stderr: log lines, and on a terminal a live table beneath them. It never waits for a
// slow reader: lines queue up to a limit, and are then dropped and counted.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "shim/events.h"
#include "shim/state/status.h"
#include "sys/fd.h"

namespace ranchshim::shim {

// The process's log goes here for as long as it exists.
class Console {
 public:
  Console(Loop& loop, bool may_show_table);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  // Gives the reader a moment for what is left.
  ~Console();

  [[nodiscard]] bool shows_table() const { return shows_table_; }
  // A whole log line.
  void add(std::string_view line);
  void show(std::span<const Status> tenants);

 private:
  void erase_table();
  void flush();
  // Whether all is written.
  bool write_some();

  Loop& loop_;
  sys::Fd output_;
  bool is_socket_ = false;
  bool is_terminal_ = false;
  bool shows_table_;
  std::string backlog_;
  std::size_t dropped_ = 0;
  std::string table_;  // as it is on the screen
  std::optional<Timer> retry_;
};

// "2 ready, 1 starting"
std::string count_states(std::span<const Status> tenants);

}  // namespace ranchshim::shim
