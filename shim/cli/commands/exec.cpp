#include <poll.h>

#include <array>
#include <cstdlib>

#include "shim/cli/commands/commands.h"
#include "shim/cli/commands/pseudo_terminal.h"
#include "shim/cli/steps/launcher_client.h"
#include "shim/runtime/messages.h"
#include "tenants/state/registry.h"

namespace ranchshim::shim {
namespace {

void pass_signals_on(int signals, const sys::Channel& session, const PseudoTerminal& terminal) {
  while (const auto number = sys::read_signal(signals)) {
    if (*number == SIGWINCH) {
      terminal.copy_size();
    } else {
      send(session, message::Signal{*number});
    }
  }
}

sys::ExitStatus outcome(const sys::Channel& session, const std::string& name) {
  const auto reply = receive(session);
  if (!reply) {
    throw sys::Error(fmt::format("tenant \"{}\" ended before the command did", name),
                     fmt::format("see ranchshim status {}", name));
  }
  if (const auto* failed = std::get_if<message::Failed>(&reply->message)) {
    failed->raise();
  }
  return std::get<message::Exited>(reply->message).status;
}

}  // namespace

int exec(const ExecOptions& options, const std::vector<std::string>& command) {
  if (command.empty()) {
    throw sys::Error("there is no command to run", R"(give one after "--": ranchshim exec NAME -- sh)");
  }
  const std::string name = tenants::find_running_tenant(options.name).name;
  const auto session = reach_launcher(name);
  if (!session) {
    throw sys::Error(fmt::format("tenant \"{}\" is not running", name), "start it with ranchshim run");
  }
  const sys::Fd signals = sys::catch_signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH});
  PseudoTerminal terminal;
  const char* const term = std::getenv("TERM");
  send(*session, message::Exec{command, terminal.in_use() && term != nullptr ? term : ""},
       terminal.streams());

  while (!session->is_readable()) {
    std::array<pollfd, 4> watched{{{session->fd(), POLLIN, 0},
                                   {signals.get(), POLLIN, 0},
                                   terminal.inner_watch(),
                                   terminal.outer_watch()}};
    sys::check(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1)), "wait for the command");
    pass_signals_on(signals.get(), *session, terminal);
    terminal.pump(watched[3].revents != 0);
  }
  terminal.drain();
  return outcome(*session, name).number();
}

}  // namespace ranchshim::shim
