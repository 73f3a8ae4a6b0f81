// One run of a tenant: its cgroups, its init in fresh namespaces, and its network. Making one starts it,
// and its end leaves nothing.
#pragma once

#include <optional>

#include "cgroups/tree.h"
#include "netns/network.h"
#include "shim/events.h"
#include "shim/init/init.h"
#include "shim/launch/tenancy.h"
#include "shim/messages.h"

namespace ranchshim::shim {

class Instance {
 public:
  struct Listener {
    Callback on_started;         // the workload is running
    Callback on_workload_ended;  // what remains has been sent TERM
  };

  Instance(Loop& loop, const Tenancy& tenancy, const tenants::RunSpec& spec, OutputFds output,
           Listener listener);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  [[nodiscard]] pid_t pid() const { return init_.pid(); }
  [[nodiscard]] const cgroups::Limits& limits() const { return limits_; }
  [[nodiscard]] const cgroups::Tree& tree() const { return tree_; }
  [[nodiscard]] cgroups::Usage usage() const { return tree_.usage(); }
  [[nodiscard]] cgroups::OomBell oom_bell() const { return tree_.oom_bell(); }
  [[nodiscard]] const netns::Network& network() const { return *network_; }

  void signal_workload(int number) const;
  // Init runs the command, and answers on `session`.
  void exec(const message::Exec& request, std::span<const int, 3> streams, const sys::Channel& session) const;
  // Ends every process of the tenant at once.
  void kill() const noexcept;

  // For the caller that has reaped init. Gives the workload's status, or throws why it never ran.
  sys::ExitStatus conclude(sys::ExitStatus init_status);

 private:
  Instance(Loop& loop, const Tenancy& tenancy, const tenants::RunSpec& spec, OutputFds output,
           Listener listener, std::pair<sys::Channel, sys::Channel> ends);

  void forget_stale_flows() const;
  void read_messages();

  Listener listener_;
  cgroups::Limits limits_;
  cgroups::Tree tree_;
  std::optional<UserNamespace> users_;
  sys::Channel channel_;
  sys::Child init_;
  std::optional<netns::Network> network_;
  std::optional<Watch> watch_;
  std::optional<message::Failed> failure_;
  std::optional<sys::ExitStatus> workload_status_;
};

// As they are at this moment.
tenants::RunLimits run_limits(const Tenancy& tenancy);

}  // namespace ranchshim::shim
