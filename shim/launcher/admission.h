// Takes a tenant through the gate once there is memory for it, and tells the node's other launchers how much
// it has yet to take.
#pragma once

#include <memory>
#include <optional>

#include "shim/launcher/gate/gate.h"
#include "shim/launcher/gate/memory_room.h"
#include "shim/launcher/held_reservation.h"
#include "shim/launcher/load/bottleneck.h"
#include "shim/runtime/backoff.h"
#include "shim/runtime/worker_process.h"
#include "tenants/spec/policy.h"

namespace ranchshim::shim {

class Admission {
 public:
  // Gets what the tenant waits for, whenever that changes.
  using WaitListener = std::function<void(const tenants::Wait&)>;

  Admission(sys::Loop& loop, const tenants::Config& config, const tenants::GatePolicy& policy,
            const HeldReservation& held, WaitListener on_wait);

  // `on_admitted` is called from the loop. `held` is the memory that the tenant's pods have already.
  void queue(sys::Callback on_admitted, sys::Bytes held);
  // The start is over, for better or worse.
  void free_slot() { ticket_.reset(); }
  // Gives up all: the place in line, the slot and the entry among the running tenants.
  void leave();

  // After the gate's directory may have been deleted.
  void restore();

  void note_ready();
  // From the start until the run begins to end.
  void note_working_set(sys::Bytes working_set);
  // Whether a starting tenant must make way. If so, the next queue() begins with a pause.
  bool should_back_out(const Thrash& thrash);

 private:
  using Clock = std::chrono::steady_clock;

  // What was so when the tenant last backed out. A change for the better ends its pause early.
  struct BackOut {
    tenants::Wait wait;
    Clock::time_point until;
    std::size_t others = 0;
    std::optional<sys::Bytes> limit_above;
  };

  void wait_for_room();
  void join_line();
  // Under the gate's lock.
  bool try_to_admit(std::size_t slots_in_use);
  [[nodiscard]] std::optional<tenants::Wait> find_obstacle(const std::vector<GateTenant>& others) const;
  [[nodiscard]] std::vector<GateTenant> other_tenants() const;
  [[nodiscard]] tenants::MemoryNeed need() const;
  void report(const tenants::Wait& wait);
  void publish() const;
  void save_working_set();
  void save_working_set_in_background();

  sys::Loop& loop_;
  const HeldReservation& held_;
  const tenants::Config& config_;
  const tenants::GatePolicy& policy_;
  WaitListener on_wait_;
  sys::Callback on_admitted_;
  Backoff backoff_;
  std::optional<BackOut> back_out_;
  std::optional<GateTicket> ticket_;
  std::optional<sys::Timer> next_look_;
  std::optional<Clock::time_point> logged_at_;

  GateTenant self_;
  std::unique_ptr<GateEntry> entry_;
  sys::Bytes held_by_pods_;
  sys::Bytes admitted_with_;
  std::optional<Clock::time_point> ready_at_;
  std::optional<WorkerProcess> saver_;
  sys::Bytes peak_;  // since the working set was last saved
  Clock::time_point saved_at_;
};

}  // namespace ranchshim::shim
