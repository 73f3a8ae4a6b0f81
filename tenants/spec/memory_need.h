// How much memory a tenant is expected to take, for the gate and for doctor alike.
#pragma once

#include <optional>
#include <string_view>

#include "tenants/spec/reservation.h"

namespace ranchshim::tenants {

struct MemoryNeed {
  sys::Bytes bytes;
  std::string_view basis;  // where the figure comes from, in a few words
};

// gate.memory, or else its last measured working set, or else its profile's usual one. Never above `limit`.
MemoryNeed memory_need(const Config& config, const Reservation& reservation, std::optional<sys::Bytes> limit);

}  // namespace ranchshim::tenants
