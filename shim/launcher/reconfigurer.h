// Carries out `reload`, `restart` and `update` in a launcher. All that can be checked is checked while the
// tenant still runs, so a refusal costs it nothing.
#pragma once

#include <memory>

#include "shim/launcher/config_source.h"
#include "shim/launcher/supervisor.h"
#include "shim/runtime/outcome.h"
#include "tenants/config/changes.h"

namespace ranchshim::shim {

class Reconfigurer {
 public:
  using Kind = message::Reconfigure::Kind;

  Reconfigurer(Supervisor& supervisor, ConfigSource source, const tenants::Host& host,
               const HeldReservation& held)
      : supervisor_(supervisor), source_(std::move(source)), host_(host), held_(held) {}

  // Takes `caller` unless it throws, and answers it with an Outcome. With no `text` it reads the tenant file.
  void reconfigure(Kind kind, const std::optional<std::string>& text, sys::Channel& caller);
  // Returns lines for the user.
  std::string update(std::span<const std::string> assignments);

 private:
  struct Request {
    Kind kind;
    ConfigSource source;
    tenants::Config config;
    tenants::Change change;
    tenants::Reservation reservation;  // as a new launcher would want it
    sys::Channel caller;
  };

  void require_no_request() const;
  [[nodiscard]] tenants::Reservation vet(const tenants::Config& config) const;
  void adopt(ConfigSource source, tenants::Config config);
  void finish(const std::optional<tenants::Version>& version);
  Outcome restart(Request& request, const std::optional<tenants::Version>& version);
  [[nodiscard]] Outcome outcome(Outcome::Action action, std::string detail = {}) const;
  [[nodiscard]] std::string effect_on_kubelet(std::span<const std::string> keys) const;

  Supervisor& supervisor_;
  ConfigSource source_;
  const tenants::Host& host_;
  const HeldReservation& held_;
  std::optional<Request> request_;  // while the version is asked for
  std::unique_ptr<VersionQuery> version_query_;
};

}  // namespace ranchshim::shim
