// How a run ended, and why.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "sys/error.h"

namespace ranchshim::tenants {

enum class Cause { exited, signal, oom, start_timeout, unhealthy, stopped };
inline constexpr auto cause_names =
    std::to_array<std::string_view>({"exited", "signal", "oom", "start-timeout", "unhealthy", "stopped"});

std::string_view to_string(Cause cause);

struct Exit {
  int status = 0;
  Cause cause = Cause::exited;
  std::string detail;
  std::string remedy;        // may be empty
  std::string time;          // RFC 3339; empty where nobody was there to see it
  bool was_unasked = false;  // a server that exits by itself has failed, even with 0
  std::string key{};         // of the tenant file, which the remedy asks to change; it is not stored

  static Exit now(int status, Cause cause, std::string detail, std::string remedy);
  static Exit of_failed_launch(const sys::Error& error);
  static Exit of_killed_launcher();
  [[nodiscard]] bool is_failure() const { return (status != 0 || was_unasked) && cause != Cause::stopped; }
};

}  // namespace ranchshim::tenants
