// The start gate: a queue that launchers share through nothing but a directory.
//
// Each waiting launcher keeps a FIFO `wait-N` open there, and each starting one a `slot-N`. The kernel
// closes it when its holder dies, which wakes whoever watches it: so a place needs no lease, and waiting
// costs no polling and no inotify instance. Only the first in line watches the slots; each of the others
// watches the one ahead. A lock on the directory makes every step atomic.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "shim/events.h"
#include "sys/directory.h"
#include "tenants/plan/supervision.h"

namespace ranchshim::shim {

// A place in the queue, and then a slot. Its end gives up either.
class GateTicket {
 public:
  // `on_admitted` is called from the loop, and may destroy the ticket.
  GateTicket(Loop& loop, const tenants::GatePlan& plan, Callback on_admitted);
  GateTicket(const GateTicket&) = delete;
  GateTicket& operator=(const GateTicket&) = delete;
  ~GateTicket() { leave(); }

 private:
  // Someone else's FIFO.
  struct Other {
    sys::Fd fifo;
    std::optional<Watch> watch;
  };

  void advance();
  // Under the lock. True where we now hold a slot; otherwise something is set to wake us.
  bool try_to_enter();
  [[nodiscard]] sys::Duration spacing_left() const;
  // False where its holder is dead. Its FIFO is then removed.
  bool watch(const std::string& name);
  void hold(const std::string& name);
  void leave() noexcept;
  void wake_after(sys::Duration delay);
  void report(std::size_t place);

  Loop& loop_;
  const tenants::GatePlan& plan_;
  Callback on_admitted_;
  sys::Dir dir_;
  std::string name_;  // of our FIFO
  sys::Fd fifo_;
  std::list<Other> others_;
  std::optional<Timer> timer_;
  std::size_t reported_place_ = 0;
};

}  // namespace ranchshim::shim
