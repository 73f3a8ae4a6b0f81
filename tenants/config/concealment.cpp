#include "tenants/config/concealment.h"

#include "sys/text.h"

namespace ranchshim::tenants {

std::string conceal_values(std::string_view text, const Environment& env) {
  constexpr std::size_t shortest_secret = 6;
  std::string concealed(text);
  for (const auto& [name, value] : env) {
    // Line by line, as a log may have any one line of a key, or all of them with their ends escaped.
    for (const std::string_view line : sys::split(value, "\r\n")) {
      if (line.size() < shortest_secret) {
        continue;
      }
      // Searched for in the original, since one value may overlap another.
      for (std::size_t at = text.find(line); at != std::string_view::npos; at = text.find(line, at + 1)) {
        concealed.replace(at, line.size(), line.size(), '*');
      }
    }
  }
  return concealed;
}

}  // namespace ranchshim::tenants
