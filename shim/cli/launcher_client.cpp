#include "shim/cli/launcher_client.h"

#include <poll.h>
#include <unistd.h>

#include <array>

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
void ping(const std::string& name, int other) {
  const auto launcher = tenants::connect_to_launcher(name);
  if (launcher && send(*launcher, message::Proceed{}) &&
      !await_either(launcher->fd(), other, longest_silence)) {
    throw sys::Error(
        fmt::format("the launcher of tenant \"{}\" has not answered for {}", name,
                    sys::to_string(longest_silence)),
        fmt::format("it may be stopped, frozen or waiting for a disk; ranchshim status {} shows its pid",
                    name),
        ETIMEDOUT);
  }
}

}  // namespace

std::optional<sys::Channel> reach_launcher(const std::string& name) {
  ping(name, -1);
  return tenants::connect_to_launcher(name);
}

std::optional<Delivery> await_answer(const sys::Channel& launcher, const std::string& name,
                                     const std::function<void()>& meanwhile) {
  while (!await_either(launcher.fd(), -1, between_pings)) {
    meanwhile();
    ping(name, launcher.fd());
  }
  return receive(launcher);
}

}  // namespace ranchshim::shim
