// What one check concludes.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace ranchshim::shim::doctor {

enum class Level { ok, warn, fail };

struct Verdict {
  Level level = Level::ok;
  std::string message;
  std::string remedy{};
  bool checked = true;
};

inline Verdict ok(std::string message) {
  return {Level::ok, std::move(message)};
}

inline Verdict warn(std::string message, std::string remedy) {
  return {Level::warn, std::move(message), std::move(remedy)};
}

inline Verdict fail(std::string message, std::string remedy) {
  return {Level::fail, std::move(message), std::move(remedy)};
}

// Not knowing is a warning: it must never read as a clean bill of health.
inline Verdict not_checked(std::string_view reason, std::string remedy) {
  return {Level::warn, "not checked: " + std::string(reason), std::move(remedy), false};
}

inline Verdict hidden_by_container(std::string_view what) {
  return not_checked(std::string(what) + " cannot be seen from inside a container",
                     "run `ranchshim doctor` on the node itself");
}

// The first of the worst. There must be at least one.
inline Verdict worst_of(const std::vector<Verdict>& verdicts) {
  return *std::ranges::max_element(verdicts, {}, &Verdict::level);
}

inline Verdict needs_root() {
  return not_checked("it needs root", "run `sudo ranchshim doctor`");
}

}  // namespace ranchshim::shim::doctor
