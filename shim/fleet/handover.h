// What passes between `up` and a launcher of its own. After an upgrade the launcher is of another release, so
// these forms must last.
#pragma once

#include <string>

#include "shim/fleet/desired_state.h"
#include "sys/channel.h"
#include "sys/error.h"

namespace ranchshim::shim {

// Where the launcher finds its channel to `up`.
inline constexpr int handover_fd = 3;
// The launcher's words: that it holds its data directory, address and ports, which follow as a status; that
// it ends, because it was asked to or by itself; and that it is refused, for the reason that follows. A
// packet that ends in a newline, and has no word, is a log line.
inline constexpr std::string_view launch_refused = "refused";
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
void report_refusal(const sys::Error& error);

}  // namespace ranchshim::shim
