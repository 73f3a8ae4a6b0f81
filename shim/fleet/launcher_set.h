// The launchers of `up`, kept in line with the desired state.
#pragma once

#include <map>
#include <memory>

#include "shim/fleet/launcher_process.h"
#include "shim/runtime/backoff.h"

namespace ranchshim::shim {

class LauncherSet {
 public:
  explicit LauncherSet(LauncherProcess::Shared shared) : shared_(shared) {}

  // Stops the tenants that are gone or changed. Once they have ended, starts all that are not running.
  void apply(DesiredState desired);
  void stop_all();
  // A child of this process has ended. It need not be one of ours.
  void take(const sys::Reaped& child);

  [[nodiscard]] bool is_empty() const { return entries_.empty() && stopping_.empty(); }
  // Every tenant is down for good, and none by success or by request.
  [[nodiscard]] bool has_failed() const;
  [[nodiscard]] std::vector<tenants::Status> statuses() const;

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
    std::optional<Backoff> backoff;  // once a launcher of this tenant has been killed
    std::optional<sys::Timer> restart_timer;
  };

  void stop(Entry& entry);
  void advance();
  void launch(Entry& entry);
  void on_reserved(const std::string& name, const sys::Path& data_dir);
  void end_turn(const std::string& name);
  void conclude(Entry& entry);
  void restart_later(Entry& entry, std::string_view fate);

  LauncherProcess::Shared shared_;
  std::map<std::string, Entry> entries_;
  std::multimap<std::string, std::unique_ptr<LauncherProcess>> stopping_;
  tenants::Neighbours reserved_;
  // First starts pick their address and range in turns, each knowing the earlier picks. Bound sockets
  // alone would let one take those of a tenant that has already ended.
  std::optional<std::string> picker_;
  std::optional<sys::Timer> turn_;
};

}  // namespace ranchshim::shim
