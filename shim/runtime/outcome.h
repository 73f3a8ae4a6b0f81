// What a start, restart or reload has done with one tenant.
#pragma once

#include <sys/types.h>
#include <span>
#include <string>
#include <vector>

#include "sys/error.h"

namespace ranchshim::shim {

struct Outcome {
  enum class Action {
    unchanged,
    updated,    // while it runs
    restarted,  // for this and the next, its status tells how the start goes on
    started,
    stopped,
    left_stopped,
    needs_launcher,  // for `up` alone: it must replace the launcher
    refused,
  };

  std::string name;
  Action action = Action::unchanged;
  std::string detail{};
  std::string hint{};
  pid_t launcher_pid = 0;
  std::uint64_t restarts = 0;  // of that launcher, before this start

  static Outcome refusal(std::string name, const sys::Error& error) {
    return {std::move(name), Action::refused, error.what(), error.hint()};
  }
};

std::string_view to_string(Outcome::Action action);

// Launchers, `up` and commands may be of three releases.
std::string encode(std::span<const Outcome> outcomes);
std::vector<Outcome> decode_outcomes(std::string_view text);

}  // namespace ranchshim::shim
