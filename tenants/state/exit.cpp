#include "tenants/state/exit.h"

#include <csignal>

#include "sys/units.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::tenants {

std::string_view to_string(Cause cause) {
  return cause_names.at(static_cast<std::size_t>(cause));
}

Exit Exit::now(int status, Cause cause, std::string detail, std::string remedy) {
  return {status, cause, std::move(detail), std::move(remedy), sys::timestamp(std::time(nullptr))};
}

Exit Exit::of_failed_launch(const sys::Error& error) {
  const auto* const about_command = dynamic_cast<const CommandError*>(&error);
  Exit exit = now(about_command != nullptr ? exit_status::of(*about_command) : exit_status::refused,
                  Cause::exited, error.what(), error.hint());
  exit.key = error.key();
  return exit;
}

Exit Exit::of_killed_launcher() {
  return {128 + SIGKILL, Cause::signal, "the launcher was killed, and the tenant with it",
          "look for a grace period shorter than lifecycle.stop_timeout, an OOM kill of the whole container, "
          "or a node that went down",
          ""};
}

}  // namespace ranchshim::tenants
