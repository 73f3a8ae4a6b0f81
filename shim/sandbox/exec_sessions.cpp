#include "shim/sandbox/exec_sessions.h"

#include <algorithm>
#include <csignal>

#include "shim/sandbox/spawn.h"

namespace ranchshim::shim {
namespace {

// For health checks, and for init's own work.
constexpr std::size_t reserved_files = 32;
constexpr std::chrono::seconds hang_up_grace{1};

void answer_caller(const sys::Channel& caller, const Message& message) noexcept try {
  send(caller, message);
} catch (const sys::Error&) {
  return;
}

std::optional<int> requested_signal(const sys::Channel& caller) try {
  const auto delivery = receive(caller);
  const auto* const signal = delivery ? std::get_if<message::Signal>(&delivery->message) : nullptr;
  return signal != nullptr ? std::optional(signal->number) : std::nullopt;
} catch (const sys::Error&) {
  return std::nullopt;
}

}  // namespace

void ExecSessions::start(const message::Exec& request, bool is_check, std::vector<sys::Fd>& fds) {
  sys::Channel caller(std::move(fds.at(3)));
  try {
    if (ending_since_) {
      throw sys::Error("the tenant is stopping", "wait until it runs again");
    }
    const auto open = static_cast<std::size_t>(
        std::ranges::count_if(sessions_, [](const auto& session) { return session.second.has_value(); }));
    if (!is_check && open > 0 && open + reserved_files >= sys::file_limit()) {
      throw sys::Error(
          fmt::format("the tenant has {} exec sessions, and its limit on open files allows no more", open),
          "end some, or start the launcher with a higher limit");
    }
    tenants::Workload command = spec_.workload;
    for (const auto& [name, value] : spec_.exec_environment) {
      command.environment[name] = value;
    }
    command.command = request.command;
    if (!request.terminal_type.empty()) {
      command.environment["TERM"] = request.terminal_type;
    }
    const pid_t pid = spawn(command, Streams{fds[0].get(), fds[1].get(), fds[2].get()});
    sessions_.emplace(pid, std::move(caller));
  } catch (const sys::Error& error) {
    answer_caller(caller, message::Failed::from(error));
  }
}

void ExecSessions::add_to(std::vector<pollfd>& watched) const {
  for (const auto& [pid, caller] : sessions_) {
    if (caller) {
      watched.push_back({caller->fd(), POLLIN, 0});
    }
  }
}

void ExecSessions::read_requests() {
  for (auto& [pid, caller] : sessions_) {
    if (caller && caller->is_readable()) {
      const auto number = requested_signal(*caller);
      // A caller that has gone is like a terminal that has hung up.
      ::kill(-pid, number.value_or(SIGHUP));
      if (!number) {
        caller.reset();
      }
    }
  }
}

void ExecSessions::on_reaped(const sys::Reaped& child) {
  if (const auto session = sessions_.extract(child.pid); session && session.mapped()) {
    answer_caller(*session.mapped(), message::Exited{child.status});
  }
}

void ExecSessions::hang_up() {
  ending_since_ = std::chrono::steady_clock::now();
}

void ExecSessions::signal_if_overdue() const {
  const auto waited =
      is_hanging_up() ? (std::chrono::steady_clock::now() - *ending_since_) / hang_up_grace : 0;
  for (const auto& [pid, caller] : sessions_) {
    if (waited > 0) {
      ::kill(-pid, waited == 1 ? SIGHUP : SIGKILL);
    }
  }
}

}  // namespace ranchshim::shim
