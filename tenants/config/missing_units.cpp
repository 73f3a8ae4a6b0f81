#include "tenants/config/missing_units.h"

#include <unistd.h>

#include "sys/text.h"
#include "sys/units.h"

namespace ranchshim::tenants {
namespace {

// Nobody limits a tenant to fewer millicores, and few machines have more cores.
constexpr std::uint64_t least_likely_millicores = 100;

// 0 for anything else.
std::uint64_t bare_number(const Value* value) {
  return value != nullptr ? sys::parse_number<std::uint64_t>(sys::trim(value->text)).value_or(0) : 0;
}

}  // namespace

std::string suggest_size(std::uint64_t number) {
  return fmt::format("did you mean {}{}?", number, number < 128 ? "Gi" : "Mi");
}

std::vector<Finding> find_missing_units(const Value& document) {
  std::vector<Finding> warnings;
  const Value* const resources = document.find("resources");
  if (resources == nullptr) {
    return warnings;
  }
  // For resources.memory and gate.memory, so small a size is an error.
  for (const char* name : {"memory_reserved", "swap"}) {
    const Value* const size = resources->find(name);
    if (const std::uint64_t bytes = bare_number(size); bytes != 0 && bytes < sys::mebibytes(1).count) {
      warnings.push_back(
          Finding::warning(size->error(fmt::format("{0} means {0} bytes", bytes), suggest_size(bytes))));
    }
  }
  const Value* const cpu = resources->find("cpu");
  if (const std::uint64_t cores = bare_number(cpu);
      cores >= least_likely_millicores &&
      cores > static_cast<std::uint64_t>(::sysconf(_SC_NPROCESSORS_CONF))) {
    warnings.push_back(
        Finding::warning(cpu->error(fmt::format("{0} means {0} cores, more than this machine has", cores),
                                    fmt::format("did you mean {}m?", cores))));
  }
  return warnings;
}

}  // namespace ranchshim::tenants
