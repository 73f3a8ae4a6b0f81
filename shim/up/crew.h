// The launchers of `up`, kept in line with a roster.
#pragma once

#include <map>
#include <memory>

#include "shim/up/launcher.h"

namespace ranchshim::shim {

class Crew {
 public:
  explicit Crew(Launcher::Shared shared) : shared_(shared) {}

  // Stops the tenants that are gone or changed. Once they have ended, starts all that are not running.
  void apply(Roster roster);
  void stop_all();
  // A child of this process has ended. It need not be one of ours.
  void take(const sys::Reaped& child);

  [[nodiscard]] bool is_empty() const { return members_.empty() && leaving_.empty(); }
  // Every tenant is down for good, and none by success or by request.
  [[nodiscard]] bool has_failed() const;
  [[nodiscard]] std::vector<Status> statuses() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Member {
    enum class Phase { waiting, launched, backoff, ended, failed };

    // For as long as no launcher of ours has said otherwise.
    [[nodiscard]] State unpublished_state() const;

    TenantSpec spec;
    Phase phase = Phase::waiting;
    std::unique_ptr<Launcher> launcher;
    Clock::time_point launched_at;
    sys::Duration backoff{};
    std::optional<Timer> revival;
  };

  void dismiss(Member& member);
  void advance();
  void launch(Member& member);
  void on_tenancy(const std::string& name, const sys::Path& data_dir);
  void end_turn(const std::string& name);
  void conclude(Member& member);
  void revive_later(Member& member, std::string_view fate);

  Launcher::Shared shared_;
  std::map<std::string, Member> members_;
  std::multimap<std::string, std::unique_ptr<Launcher>> leaving_;
  Neighbours reserved_;
  // First starts pick their address and range in turns, each knowing the earlier picks. Bound sockets
  // alone would let one take those of a tenant that has already ended.
  std::optional<std::string> picker_;
  std::optional<Timer> turn_;
};

}  // namespace ranchshim::shim
