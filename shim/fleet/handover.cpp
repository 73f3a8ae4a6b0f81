#include "shim/fleet/handover.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <set>

#include "shim/runtime/log.h"
#include "shim/runtime/messages.h"
#include "sys/files.h"
#include "sys/text.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

// A line of addresses, a line of port ranges, and then the tenant file.
std::string encode_handover(const Handover& handover) {
  std::set<std::string> addresses;
  std::set<std::string> ranges;
  for (const auto& neighbour : handover.neighbours) {
    if (neighbour.address) {
      addresses.insert(to_string(*neighbour.address));
    }
    if (neighbour.range) {
      ranges.insert(to_string(*neighbour.range));
    }
    for (const netns::Port port : neighbour.ports) {
      ranges.insert(to_string(netns::PortRange{port, port}));
    }
  }
  return fmt::format("{}\n{}\n{}", fmt::join(addresses, " "), fmt::join(ranges, " "), handover.text);
}

Handover decode_handover(std::string_view text) {
  const auto take_line = [&] {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return sys::split(line);
  };
  Handover handover;
  for (const std::string_view address : take_line()) {
    handover.neighbours.emplace_back().address = netns::parse_address(address);
  }
  for (const std::string_view range : take_line()) {
    handover.neighbours.emplace_back().range = netns::parse_port_range(range);
  }
  handover.text = text;
  return handover;
}

// A launcher never waits for `up`. A line that does not fit is still in the tenant's log.
void tell_up(std::string_view packet) {
  ::send(handover_fd, packet.data(), packet.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

void send_handover(const sys::Channel& launcher, const Handover& handover) {
  // A tenant file can be larger than a packet.
  const sys::Fd file = sys::make_memory_file("handover", encode_handover(handover));
  launcher.send("handover", std::array{file.get()});
}

Handover receive_handover() {
  const auto packet = ::fcntl(handover_fd, F_SETFD, FD_CLOEXEC) == 0
                          ? sys::Channel(sys::Fd::duplicate(handover_fd)).receive()
                          : std::nullopt;
  if (!packet || packet->fds.size() != 1) {
    throw sys::Error("--for-up is for ranchshim up alone", "leave it out");
  }
  // The kernel may have named us after /proc/self/exe.
  ::prctl(PR_SET_NAME, "ranchshim");
  log::copy_to(tell_up);
  return decode_handover(sys::read_all(packet->fds.front().get(), "what up handed over"));
}

bool report_reservation(const tenants::Status& held) {
  tell_up(fmt::format("{}{}", reservation_held, to_json(held)));
  return !tenants::has_stop_request(held.name);
}

void report_refusal(const sys::Error& error) {
  tell_up(std::string(launch_refused) + encode(message::Failed::from(error)));
}

void report_ending(bool was_asked_for) {
  tell_up(was_asked_for ? stop_on_request : end_by_itself);
}

}  // namespace ranchshim::shim
