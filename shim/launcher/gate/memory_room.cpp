#include "shim/launcher/gate/memory_room.h"

#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim {
namespace {

tenants::Wait shortage(const tenants::MemoryNeed& need, std::string_view where, sys::Bytes free,
                       sys::Bytes promised, std::string_view remedy) {
  const std::string others =
      promised.count == 0
          ? ""
          : fmt::format(", of which tenants that have just started will take {}", in_mebibytes(promised));
  return {fmt::format("it needs {} of memory ({}), and {} has {} available{}", in_mebibytes(need.bytes),
                      need.basis, where, in_mebibytes(free), others),
          fmt::format("{}, or stop a tenant; to start regardless, set gate.memory = false", remedy)};
}

}  // namespace

std::string in_mebibytes(sys::Bytes bytes) {
  return fmt::format("{} MiB", bytes.count >> 20U);
}

sys::Bytes available_memory() {
  const std::string meminfo = sys::read_file("/proc/meminfo");
  const auto words = sys::split(meminfo);
  const auto label = std::ranges::find(words, "MemAvailable:");
  const auto kibibytes = words.end() - label > 1 ? sys::parse_number<std::uint64_t>(label[1]) : std::nullopt;
  if (!kibibytes) {
    throw sys::Error("/proc/meminfo has no MemAvailable", "set gate.memory = false");
  }
  return {*kibibytes << 10U};
}

std::optional<tenants::Wait> find_shortage(const tenants::MemoryNeed& need, const NodeMemory& node,
                                           std::span<const GateTenant> others) {
  for (const cgroups::MemoryLimit& limit : node.limits) {
    bool is_shared = false;
    sys::Bytes promised;
    for (const GateTenant& other : others) {
      if (other.may_be_under(limit.cgroup)) {
        is_shared = true;
        promised.count += other.yet_to_take.count;
      }
    }
    const sys::Bytes free{limit.limit.count - std::min(limit.working_set, limit.limit).count};
    if (is_shared && need.bytes.count + promised.count > free.count) {
      return shortage(need, fmt::format("the limit of {} on {}", in_mebibytes(limit.limit), limit.path), free,
                      promised, "raise that limit");
    }
  }
  sys::Bytes promised;
  for (const GateTenant& other : others) {
    promised.count += other.yet_to_take.count;
  }
  if (need.bytes.count + promised.count > node.available.count) {
    return shortage(need, "the node", node.available, promised, "add memory to the node");
  }
  return std::nullopt;
}

}  // namespace ranchshim::shim
