// What launcher, init and the commands say to each other over channels.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "sys/channel.h"
#include "sys/error.h"
#include "sys/process.h"

namespace ranchshim::shim {
namespace message {

// Launcher to init: the network is up.
struct Proceed {};

// Init to launcher: the workload is running.
struct Started {};

// From init: the workload, or a command, has ended.
struct Exited {
  sys::ExitStatus status;
};

// An error, crossing to the process that will report it.
struct Failed {
  std::string text;
  std::string hint;
  int code = 0;
  bool is_about_command = false;
  std::optional<std::string> key{};  // an older launcher sends none

  static Failed from(const std::exception& error);
  // Such a launcher knows no message after Result, and answers each with an error.
  [[nodiscard]] bool is_from_older_release() const { return !key; }
  [[nodiscard]] sys::Error error() const;
  [[noreturn]] void raise() const;
};

// To init: for the workload, or for the process group of a command.
struct Signal {
  int number = 0;
};

// To the launcher, with the command's three streams. The launcher hands it to init with the connection
// as a fourth descriptor, on which init then answers Failed or Exited.
struct Exec {
  std::vector<std::string> command;
  std::string terminal_type;
};

// To the launcher, which answers by exiting.
struct Stop {};

// To the launcher: stop the workload, and start it again once this connection closes or falls
// silent. Sent again, it renews the hold.
struct Hold {};

// The answer to Hold: no process of the tenant is left.
struct Held {};

// From a worker process: what its work returned.
struct Result {
  std::string text;
};

// Launcher to init: as Exec, for a health check. It is not held to the cap on `exec` sessions.
struct RunCheck {
  std::vector<std::string> command;
};

// Launcher to init: a directory above a mount point has changed.
struct CheckMounts {};

// Init to launcher: something has gone wrong with a run that goes on for now.
struct Trouble {
  std::string text;
  std::string hint;
  bool needs_restart = false;
};

// Launcher to init: whether the pods are to outlive the workload. If it has ended already, they end now.
struct KeepPods {
  bool keeps = false;
};

// Init to launcher, after Exited: the pods are all that is left of the workload.
struct OnlyPodsLeft {};

// Launcher to init, with a file that holds the workload's next start. It answers Started or Failed.
struct StartAgain {};

// To a launcher, which answers with an Outcome in a Result. From `up` it comes with a file that holds the
// tenant file's text; otherwise the launcher reads that itself. `up` takes it too, and answers with a file of
// outcomes.
struct Reconfigure {
  enum class Kind { reload, restart, restart_fresh, start, forget };

  Kind kind = Kind::reload;
  std::string name{};  // empty: every tenant
};

// To the launcher, which answers with a Result of lines for the user.
struct Update {
  std::vector<std::string> assignments;
};

// To the launcher, which answers with its metrics in a Result.
struct Measure {};

// To the launcher: pause every process of the tenant until this connection closes. It answers Held, and
// closes the connection itself before it lets them go on.
struct Freeze {};

// To the launcher: a backup has succeeded.
struct BackedUp {
  std::string time;  // in seconds since 1970
};

}  // namespace message

// A command may be of a newer release than the launcher that it talks to: add at the end, and change none.
using Message =
    std::variant<message::Proceed, message::Started, message::Exited, message::Failed, message::Signal,
                 message::Exec, message::Stop, message::Hold, message::Held, message::Result,
                 message::RunCheck, message::CheckMounts, message::Trouble, message::KeepPods,
                 message::OnlyPodsLeft, message::StartAgain, message::Reconfigure, message::Update,
                 message::Measure, message::Freeze, message::BackedUp>;

struct Delivery {
  Message message;
  std::vector<sys::Fd> fds;
};

std::string encode(Message message);
Message decode(std::string_view bytes);

// False, and nothing, where the peer is gone.
bool send(const sys::Channel& channel, const Message& message, std::span<const int> fds = {});
std::optional<Delivery> receive(const sys::Channel& channel);

}  // namespace ranchshim::shim
