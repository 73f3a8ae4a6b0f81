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

#include "sys/directory.h"
#include "sys/events.h"
#include "tenants/spec/policy.h"

namespace ranchshim::shim {

// Empty where someone else holds the lock. Nobody waits for it, as its holder may have been paused.
sys::Fd try_lock_gate(const sys::Dir& gate);

// A place in the queue, and then a slot. Its end gives up either.
class GateTicket {
 public:
  struct Listener {
    // Asked under the gate's lock, once a slot is free. On a no, the ticket leaves the line and is spent.
    std::function<bool(std::size_t slots_in_use)> may_enter;
    // Called from the loop. It may destroy the ticket.
    sys::Callback on_admitted;
  };

  GateTicket(sys::Loop& loop, const tenants::GatePolicy& policy, Listener listener);
  GateTicket(const GateTicket&) = delete;
  GateTicket& operator=(const GateTicket&) = delete;
  ~GateTicket() { leave(); }

  // Joins the line again where its place has been deleted.
  void restore();

 private:
  // Someone else's FIFO.
  struct Other {
    sys::Fd fifo;
    std::optional<sys::Watch> watch;
  };

  [[nodiscard]] bool has_lost_its_place() const;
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

  sys::Loop& loop_;
  const tenants::GatePolicy& policy_;
  Listener listener_;
  sys::Dir dir_;
  std::string name_;  // of our FIFO
  sys::Fd fifo_;
  std::list<Other> others_;
  std::optional<sys::Timer> timer_;
  std::size_t reported_place_ = 0;
};

}  // namespace ranchshim::shim
