// What `up` shows on stderr: log lines, and on a terminal a live table beneath them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "shim/runtime/stderr_queue.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

// The process's log goes here for as long as it exists.
class Console {
 public:
  Console(sys::Loop& loop, bool may_show_table);

  [[nodiscard]] bool shows_table() const { return shows_table_; }
  // A whole log line.
  void add(std::string_view line);
  void show(std::span<const tenants::Status> tenants);

 private:
  [[nodiscard]] std::string table_eraser() const;

  StderrQueue queue_;
  bool is_terminal_;
  bool shows_table_;
  std::string table_;  // as it is on the screen
};

// "2 ready, 1 starting"
std::string count_states(std::span<const tenants::Status> tenants);

}  // namespace ranchshim::shim
