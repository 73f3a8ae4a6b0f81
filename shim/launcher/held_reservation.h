// What a launcher holds for its whole life: the tenant's data directory, name, address and ports.
#pragma once

#include <sys/resource.h>

#include <optional>

#include "cgroups/home.h"
#include "netns/claims/claims.h"
#include "shim/launcher/id_claim.h"
#include "shim/sandbox/sandbox.h"
#include "tenants/spec/neighbours.h"
#include "tenants/spec/reservation.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {

class HeldReservation {
 public:
  // On return the identity is durable. A refusal leaves nothing behind: whatever can be refused is
  // claimed before a new data directory is made.
  HeldReservation(const tenants::Config& config, const tenants::Reservation& wanted,
                  const tenants::Neighbours& neighbours, std::optional<tenants::DataDir> data_dir,
                  cgroups::Home home);

  [[nodiscard]] const tenants::Reservation& reservation() const { return granted_; }
  [[nodiscard]] const cgroups::Home& home() const { return home_; }
  [[nodiscard]] const tenants::DataDir& data_dir() const { return *data_dir_; }
  [[nodiscard]] const tenants::RuntimeEntry& entry() const { return entry_; }
  [[nodiscard]] tenants::RuntimeEntry& entry() { return entry_; }
  [[nodiscard]] const netns::Claims& claims() const { return claims_; }
  [[nodiscard]] const tenants::Identity& identity() const { return *granted_.identity; }
  // Empty unless health.listen is set.
  [[nodiscard]] const sys::Fd& health_socket() const { return health_socket_; }
  void replace_health_socket(sys::Fd socket) { health_socket_ = std::move(socket); }
  [[nodiscard]] SandboxResources resources() const {
    return {home_, *data_dir_, claims_, original_file_limit_};
  }

 private:
  void put_state_on(const sys::Path& volume);
  void make_data_dir();
  void note_first_start() const;
  void note_location() const;
  void save_record(const tenants::Config& config) const;

  cgroups::Home home_;
  // The launcher raises its limit for the ports that it holds; the workload gets this one back.
  rlimit original_file_limit_;
  std::optional<tenants::DataDir> data_dir_;
  tenants::RuntimeEntry entry_;
  sys::Fd health_socket_;
  netns::Claims claims_;
  IdClaim ids_;
  const tenants::Reservation granted_;
};

}  // namespace ranchshim::shim
