// Something that a profile has to tell the operator before a start.
#pragma once

#include <string>

namespace ranchshim::tenants {

struct Finding {
  // `check` shows them all. `run` logs them, and does not start after a refusal.
  enum class Level { note, warning, refusal };

  Level level = Level::note;
  std::string message;
  std::string hint{};
};

}  // namespace ranchshim::tenants
