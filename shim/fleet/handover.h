// What passes between `up` and a launcher of its own. Both are the very same executable, even after an
// upgrade, so the forms here need not last.
#pragma once

#include <string>

#include "shim/fleet/desired_state.h"
#include "sys/channel.h"

namespace ranchshim::shim {

// Where the launcher finds its channel to `up`.
inline constexpr int handover_fd = 3;
// The launcher's words: that it holds its data directory, address and ports, and that it ends because it was
// asked to. Every other packet from it is a log line, and ends in a newline.
inline constexpr std::string_view reservation_held = "taken";
inline constexpr std::string_view stop_on_request = "stopped";

struct Handover {
  std::string text;  // of the tenant file as it was validated, which the file may no longer hold
  tenants::Neighbours neighbours;
};

void send_handover(const sys::Channel& launcher, const Handover& handover);

// The launcher's side. From here on its log lines go to `up` as well as to stderr.
Handover receive_handover();
void report_reservation_held();
void report_stop_on_request();

}  // namespace ranchshim::shim
