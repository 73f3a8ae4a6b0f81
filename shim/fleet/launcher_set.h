// The launchers of `up`, kept in line with the desired state.
#pragma once

#include <map>
#include <memory>

#include "shim/fleet/backoff_entry.h"
#include "shim/fleet/launcher_process.h"
#include "shim/fleet/launcher_request.h"
#include "shim/fleet/order.h"
#include "shim/runtime/backoff.h"

namespace ranchshim::shim {

class LauncherSet {
 public:
  explicit LauncherSet(LauncherProcess::Shared shared) : shared_(shared) {}

  // A reload takes a while. It starts the tenants that were down, or on their way down, when it was asked
  // for, and none that is stopped later.
  void note_reload_request();
  void note_reload_refusal();
  // Stops the tenants that are gone, starts those that are new, and hands the others their changes. A start
  // waits only for the stops that free what it needs.
  void apply(DesiredState desired, const Order& order);
  void stop_all();
  // A child of this process has ended. It need not be one of ours.
  void take(const sys::Reaped& child);

  [[nodiscard]] bool has(const std::string& name) const { return entries_.contains(name); }
  [[nodiscard]] std::set<tenants::Fingerprints> accepted_files() const;
  [[nodiscard]] bool is_empty() const { return entries_.empty() && stopping_.empty(); }
  // Every tenant is down for good, and none by success or by request.
  [[nodiscard]] bool has_failed() const;
  // Also takes note of the tenants that have got past their first start.
  std::vector<tenants::Status> survey();

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    enum class Phase { waiting, launched, backoff, ended, failed };

    // For as long as no launcher of ours has said otherwise.
    [[nodiscard]] tenants::State unpublished_state() const;

    DesiredTenant spec;
    Phase phase = Phase::waiting;
    std::unique_ptr<LauncherProcess> launcher;
    Clock::time_point launched_at;
    std::optional<tenants::Status> held;  // by its last launcher that got so far
    bool has_run = false;                 // so its file is sound, and a refusal is a passing trouble
    bool awaits_reload = false;           // to be started again
    bool starts_once_ended = false;       // that reload came before its launcher was gone
    std::optional<Backoff> backoff;
    std::optional<sys::Timer> restart_timer;
    std::optional<BackoffEntry> backoff_entry;
    std::optional<LauncherRequest> request;
    // Waits to hear of its next launcher.
    std::shared_ptr<OrderReport> report;
    Outcome::Action reported_action = Outcome::Action::started;
  };

  static void leave_backoff(Entry& entry, Entry::Phase next);
  static void keep_down(Entry& entry);
  static void await_launcher(Entry& entry, const Order& order, Outcome::Action action);
  static void report_failure(Entry& entry, const sys::Error& error);
  void remove(const std::string& name, const Order& order);
  void apply_to_running(Entry& entry, DesiredTenant spec, const Order& order);
  static void apply_to_stopped(Entry& entry, DesiredTenant spec, const Order& order);
  void hand_over(Entry& entry, DesiredTenant spec, const Order& order);
  void replace(Entry& entry, DesiredTenant spec, const Order& order);
  void stop(Entry& entry);
  void advance();
  [[nodiscard]] bool must_wait(const DesiredTenant& tenant) const;
  void launch(Entry& entry);
  void on_reserved(const std::string& name, const tenants::Status& claims);
  void end_turn(const std::string& name);
  void conclude(Entry& entry);
  void restart_later(Entry& entry, std::string_view fate);

  LauncherProcess::Shared shared_;
  std::map<std::string, Entry> entries_;
  std::multimap<std::string, std::unique_ptr<LauncherProcess>> stopping_;
  std::multimap<std::string, std::shared_ptr<OrderReport>> awaiting_stop_;
  tenants::Neighbours reserved_;
  // First starts pick their address and range in turns, each knowing the earlier picks. Bound sockets
  // alone would let one take those of a tenant that has already ended.
  std::optional<std::string> picker_;
  std::optional<sys::Timer> turn_;
};

}  // namespace ranchshim::shim
