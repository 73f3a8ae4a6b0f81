#include "shim/doctor/kernel/modules.h"

#include <sys/utsname.h>

#include <algorithm>
#include <optional>
#include <string>

#include "sys/error.h"
#include "sys/files.h"

namespace ranchshim::shim::doctor {
namespace {

// A list that depmod keeps for the running kernel. Dashes and underscores in a name are the same.
std::optional<std::string> read_index(std::string_view file) {
  utsname system{};
  sys::check(::uname(&system), "ask for the kernel's version");
  auto text = sys::read_file_if_exists(sys::Path("/lib/modules") / system.release / file);
  if (text) {
    std::ranges::replace(*text, '-', '_');
  }
  return text;
}

bool holds(const std::optional<std::string>& text, const std::string& part) {
  return text && text->find(part) != std::string::npos;
}

}  // namespace

Presence presence_of(const Module& module) {
  if (sys::stat_path(sys::Path("/sys/module") / module.name)) {
    return Presence::active;
  }
  const std::string file = fmt::format("/{}.ko", module.name);
  static const auto built_in = read_index("modules.builtin");
  static const auto on_disk = read_index("modules.dep");
  if (holds(built_in, file)) {
    return Presence::active;
  }
  if (holds(on_disk, file)) {
    return Presence::loadable;
  }
  if (built_in && on_disk) {
    return Presence::missing;
  }
  static const auto symbols = sys::read_file_if_exists("/proc/kallsyms");
  if (holds(symbols, fmt::format(" {}\n", module.symbol))) {
    return Presence::active;
  }
  const bool can_load = sys::stat_path("/proc/modules").has_value();
  return can_load || !symbols || symbols->empty() ? Presence::unknown : Presence::missing;
}

}  // namespace ranchshim::shim::doctor
