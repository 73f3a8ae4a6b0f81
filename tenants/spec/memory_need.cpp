#include "tenants/spec/memory_need.h"

#include "tenants/state/working_set.h"

namespace ranchshim::tenants {

MemoryNeed memory_need(const Config& config, const Reservation& reservation,
                       std::optional<sys::Bytes> limit) {
  MemoryNeed need{reservation.requirements.usual_working_set, "the usual for its profile"};
  if (const auto& stated = config.gate.memory_need) {
    need = {*stated, "as gate.memory says"};
  } else if (const auto measured = peek_working_set(reservation.storage.data_dir)) {
    need = {*measured, "as last measured"};
  }
  return limit && *limit < need.bytes ? MemoryNeed{*limit, "its limit"} : need;
}

}  // namespace ranchshim::tenants
