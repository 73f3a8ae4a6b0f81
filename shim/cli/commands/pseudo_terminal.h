// Stands a pseudo-terminal in for whichever of our standard streams are terminals. A command in a
// tenant never gets the caller's own: it could type into it, or keep it after we have gone.
#pragma once

#include <poll.h>
#include <termios.h>

#include <array>
#include <optional>
#include <string>

#include "sys/fd.h"

namespace ranchshim::shim {

class PseudoTerminal {
 public:
  // Where both input and output are terminals, the caller's goes into raw mode until destruction.
  PseudoTerminal();
  PseudoTerminal(const PseudoTerminal&) = delete;
  PseudoTerminal& operator=(const PseudoTerminal&) = delete;
  ~PseudoTerminal();

  [[nodiscard]] bool in_use() const { return static_cast<bool>(master_); }
  // What the command gets as 0, 1 and 2.
  [[nodiscard]] std::array<int, 3> streams() const;

  // What to poll before the next pump().
  [[nodiscard]] pollfd inner_watch() const;
  [[nodiscard]] pollfd outer_watch() const;
  void pump(bool input_is_ready);
  // Shows what the command wrote last.
  void drain();
  void copy_size() const;

 private:
  bool show_output();
  void read_input();

  sys::Fd master_;
  sys::Fd slave_;
  int screen_ = -1;  // one of our streams that is a terminal
  bool reads_input_ = false;
  std::string typed_;  // read, and not yet taken by the command's side
  std::optional<termios> saved_;
};

}  // namespace ranchshim::shim
