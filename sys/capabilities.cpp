#include "sys/capabilities.h"

#include <sys/capability.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <vector>

#include "sys/error.h"
#include "sys/text.h"

namespace ranchshim::sys {
namespace {

template <typename Object>
auto owned(Object* object) {
  check(object != nullptr ? 0 : -1, "read capabilities");
  return std::unique_ptr<Object, int (*)(void*)>(object, ::cap_free);
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  std::transform(upper.begin(), upper.end(), upper.begin(),
                 [](unsigned char letter) { return static_cast<char>(std::toupper(letter)); });
  return upper;
}

}  // namespace

Capabilities parse_capabilities(std::string_view name) {
  constexpr std::string_view prefix = "CAP_";
  const std::string upper = upper_case(trim(name));
  const std::string wanted = upper.starts_with(prefix) ? upper : std::string(prefix) + upper;
  Capabilities found;
  std::vector<std::string> names;
  // The kernel may know more of them than our headers did.
  for (int number = 0; number < std::max(CAP_LAST_CAP + 1, ::cap_max_bits()); ++number) {
    if (names.emplace_back(to_string(Capability{number})) == wanted || upper == "ALL") {
      found.insert(Capability{number});
    }
  }
  if (found.empty()) {
    const std::vector<std::string_view> candidates(names.begin(), names.end());
    throw Error(fmt::format("\"{}\" is not a capability", name),
                fmt::format("did you mean {}? capabilities(7) lists them", nearest(wanted, candidates)));
  }
  return found;
}

std::string to_string(Capability capability) {
  return upper_case(owned(::cap_to_name(static_cast<cap_value_t>(capability))).get());
}

bool has_capability(Capability capability) {
  cap_flag_value_t value = CAP_CLEAR;
  ::cap_get_flag(owned(::cap_get_proc()).get(), static_cast<cap_value_t>(capability), CAP_EFFECTIVE, &value);
  return value == CAP_SET;
}

void drop_capabilities(const Capabilities& dropped, Capability kept_until_exec) {
  if (dropped.empty()) {
    return;
  }
  const auto sets = owned(::cap_get_proc());
  for (const Capability capability : dropped) {
    const auto number = static_cast<cap_value_t>(capability);
    // EINVAL: this kernel does not have it.
    if (::cap_get_bound(number) != 0 && ::cap_drop_bound(number) < 0 && errno != EINVAL) {
      const int code = errno;
      throw Error::system(code, fmt::format("drop {}", to_string(capability)),
                          "give ranchshim CAP_SETPCAP, or empty security.drop_capabilities")
          .about("security.drop_capabilities");
    }
    // Root's inheritable set gets past the bounding set. The ambient set shrinks with it.
    ::cap_set_flag(sets.get(), CAP_INHERITABLE, 1, &number, CAP_CLEAR);
    if (capability != kept_until_exec) {
      ::cap_set_flag(sets.get(), CAP_EFFECTIVE, 1, &number, CAP_CLEAR);
      ::cap_set_flag(sets.get(), CAP_PERMITTED, 1, &number, CAP_CLEAR);
    }
  }
  check(::cap_set_proc(sets.get()), "drop capabilities");
}

}  // namespace ranchshim::sys
