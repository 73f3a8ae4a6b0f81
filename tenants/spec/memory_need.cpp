#include "tenants/spec/memory_need.h"

#include "tenants/state/working_set.h"

namespace ranchshim::tenants {

MemoryNeed memory_need(const Plan& plan, std::optional<sys::Bytes> limit) {
  MemoryNeed need{usual_working_set(*plan.profile, rancher_version(*plan.profile, plan.workload.environment)),
                  "the usual for its profile"};
  if (const auto& stated = plan.config.gate.memory_need) {
    need = {*stated, "as gate.memory says"};
  } else if (const auto measured = peek_working_set(plan.mounts.data_dir)) {
    need = {*measured, "as last measured"};
  }
  return limit && *limit < need.bytes ? MemoryNeed{*limit, "its limit"} : need;
}

}  // namespace ranchshim::tenants
