#include "cgroups/limits.h"

#include <algorithm>

#include "sys/error.h"
#include "sys/printable.h"
#include "sys/text.h"

namespace ranchshim::cgroups {

bool CpuSet::includes(const CpuSet& other) const {
  return std::includes(cpus.begin(), cpus.end(), other.cpus.begin(), other.cpus.end());
}

CpuSet parse_cpuset(std::string_view text) {
  // The most that a kernel can be built for.
  constexpr std::uint32_t cpu_count = 8192;
  const auto refuse = [&] {
    return sys::Error(fmt::format("\"{}\" is not a list of CPUs", sys::printable(text)),
                      fmt::format("write numbers below {} and rising ranges, such as \"0-3,8\"", cpu_count));
  };
  std::vector<bool> member(cpu_count);
  for (const std::string_view item : sys::split(sys::trim(text), ",")) {
    const std::size_t dash = item.find('-');
    const auto first = sys::parse_number<std::uint32_t>(sys::trim(item.substr(0, dash)));
    const auto last = dash == std::string_view::npos
                          ? first
                          : sys::parse_number<std::uint32_t>(sys::trim(item.substr(dash + 1)));
    if (!first || !last || *first > *last || *last >= cpu_count) {
      throw refuse();
    }
    std::fill(member.begin() + *first, member.begin() + *last + 1, true);
  }
  CpuSet set;
  for (std::uint32_t cpu = 0; cpu < cpu_count; ++cpu) {
    if (member[cpu]) {
      set.cpus.push_back(cpu);
    }
  }
  if (set.cpus.empty()) {
    throw refuse();
  }
  return set;
}

std::string to_string(const CpuSet& set) {
  std::string text;
  for (auto first = set.cpus.begin(); first != set.cpus.end();) {
    auto last = first;
    while (last + 1 != set.cpus.end() && last[1] == *last + 1) {
      ++last;
    }
    text += text.empty() ? "" : ",";
    text += first == last ? std::to_string(*first) : fmt::format("{}-{}", *first, *last);
    first = last + 1;
  }
  return text;
}

}  // namespace ranchshim::cgroups
