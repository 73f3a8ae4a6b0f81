// What passes between `up` and a launcher of its own. Both are the very same executable, even after an
// upgrade, so the forms here need not last.
#pragma once

#include <string>

#include "shim/fleet/desired_state.h"
#include "sys/channel.h"

namespace ranchshim::shim {

// Where the launcher finds its channel to `up`.
inline constexpr int handover_fd = 3;
// The launcher's words: that it holds its data directory, address and ports, which follow as a status; and
// that it ends, because it was asked to or by itself. Every other packet from it is a log line.
inline constexpr std::string_view reservation_held = "taken";
inline constexpr std::string_view stop_on_request = "stopped";
inline constexpr std::string_view end_by_itself = "ended";

struct Handover {
  std::string text;  // of the tenant file as it was validated, which the file may no longer hold
  tenants::Neighbours neighbours;
};

void send_handover(const sys::Channel& launcher, const Handover& handover);

// The launcher's side. From here on its log lines go to `up` as well as to stderr.
Handover receive_handover();
// False where `ranchshim stop` came before the launcher had a control socket. It must then not start.
[[nodiscard]] bool report_reservation(const tenants::Status& held);
void report_ending(bool was_asked_for);

}  // namespace ranchshim::shim
