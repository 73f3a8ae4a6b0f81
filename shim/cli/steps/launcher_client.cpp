#include "shim/cli/steps/launcher_client.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "shim/fleet/up_socket.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

// A launcher serves nobody while it removes a run's cgroups, which can take 12 s.
constexpr sys::Duration longest_silence = std::chrono::seconds(15);
constexpr sys::Duration between_pings{250};

bool await_either(int first, int second, sys::Duration limit) {
  std::array<pollfd, 2> watched{{{first, POLLIN, 0}, {second, POLLIN, 0}}};
  return sys::check(
             TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), static_cast<int>(limit.count()))),
             "wait for the launcher") > 0;
}

// Every release closes a connection whose message it has no use for. Input on `other` counts as well.
bool answers(const std::optional<sys::Channel>& peer, int other) {
  return !peer || !send(*peer, message::Proceed{}) || await_either(peer->fd(), other, longest_silence);
}

sys::Error silence_of(std::string_view who, std::string_view where_to_look) {
  return sys::Error(fmt::format("{} has not answered for {}", who, sys::to_string(longest_silence)),
                    fmt::format("it may be stopped, frozen or waiting for a disk; {}", where_to_look),
                    ETIMEDOUT);
}

void ping_launcher(const std::string& name, int other) {
  if (!answers(tenants::connect_to_launcher(name), other)) {
    throw silence_of(fmt::format("the launcher of tenant \"{}\"", name),
                     fmt::format("ranchshim status {} shows its pid", name));
  }
}

void ping_up(const std::string& socket, int other) {
  if (!answers(connect_to_up(socket), other)) {
    throw silence_of("ranchshim up", "see its messages");
  }
}

}  // namespace

std::optional<sys::Channel> reach_launcher(const std::string& name) {
  ping_launcher(name, -1);
  return tenants::connect_to_launcher(name);
}

std::optional<Delivery> await_answer(const sys::Channel& launcher, const std::string& name) {
  while (!await_either(launcher.fd(), -1, between_pings)) {
    ping_launcher(name, launcher.fd());
  }
  return receive(launcher);
}

void require_success(const std::optional<Delivery>& answer) {
  const auto* const failed = answer ? std::get_if<message::Failed>(&answer->message) : nullptr;
  if (failed != nullptr && failed->is_from_older_release()) {
    throw sys::Error("its launcher is of an older release, which cannot do that",
                     "stop and start the tenant once, to give it this release's; a backup works with --stop");
  }
  if (failed != nullptr) {
    throw failed->error();
  }
}

std::string ask_launcher(const std::string& name, const Message& request) {
  const auto launcher = reach_launcher(name);
  const auto answer = launcher && send(*launcher, request) ? await_answer(*launcher, name) : std::nullopt;
  require_success(answer);
  if (!answer) {
    throw sys::Error(fmt::format("tenant \"{}\" is not running", name),
                     fmt::format("see ranchshim status {}", name), ESRCH);
  }
  return std::get<message::Result>(answer->message).text;
}

std::vector<Outcome> ask_ups(const message::Reconfigure& request, const Meanwhile& meanwhile) {
  std::vector<Outcome> outcomes;
  for (const std::string& socket : up_socket_names()) {
    ping_up(socket, -1);
    const auto up = connect_to_up(socket);
    if (!up || !send(*up, request)) {
      continue;
    }
    while (!await_either(up->fd(), -1, between_pings)) {
      meanwhile();
      ping_up(socket, up->fd());
    }
    const auto answer = receive(*up);
    require_success(answer);
    if (!answer || answer->fds.empty()) {
      throw sys::Error("ranchshim up ended before it had answered", "see its messages");
    }
    std::ranges::move(decode_outcomes(sys::read_all(answer->fds[0].get(), "the answer of up")),
                      std::back_inserter(outcomes));
    if (!request.name.empty() && !outcomes.empty()) {
      break;
    }
  }
  return outcomes;
}

}  // namespace ranchshim::shim
