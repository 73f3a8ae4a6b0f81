// One run of a tenant: its cgroups, its init in fresh namespaces, and its network. Making one starts it,
// and its end leaves nothing.
#pragma once

#include <optional>

#include "cgroups/tree.h"
#include "netns/link/network.h"
#include "shim/runtime/messages.h"
#include "shim/sandbox/init.h"
#include "sys/events.h"
#include "tenants/state/data_dir.h"

namespace ranchshim::shim {

// The kernel objects that a launcher holds, and lends to each run.
struct SandboxResources {
  const cgroups::Home& home;
  const tenants::DataDir& data_dir;
  const netns::Claims& claims;
  rlimit file_limit;  // as the launcher found it
};

class Sandbox {
 public:
  struct Listener {
    sys::Callback on_started;         // the workload is running
    sys::Callback on_workload_ended;  // what remains has been sent TERM, or its start has failed
    // Something that the run needs is gone, and only a new run would bring it back.
    std::function<void(const sys::Error&)> on_damage = [](const sys::Error&) {};
    // Clients cannot reach the tenant, and a new run would not help. Nothing: that is over.
    std::function<void(const std::optional<sys::Error>&)> on_outage = [](const std::optional<sys::Error>&) {};
    // After keep_pods(): the workload has ended so, and can be started again.
    std::function<void(sys::ExitStatus)> on_only_pods_left = [](sys::ExitStatus) {};
  };

  Sandbox(sys::Loop& loop, const SandboxResources& held, const tenants::RunSpec& spec, OutputFds output,
          Listener listener);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  [[nodiscard]] pid_t pid() const { return init_.pid(); }
  [[nodiscard]] const cgroups::Limits& limits() const { return limits_; }
  [[nodiscard]] const cgroups::Tree& tree() const { return tree_; }
  [[nodiscard]] cgroups::Usage usage() const { return tree_.usage(); }
  [[nodiscard]] cgroups::OomNotifier oom_notifier() const { return tree_.oom_notifier(); }
  [[nodiscard]] const netns::Network& network() const { return *network_; }

  void set_listener(Listener listener) { listener_ = std::move(listener); }

  // Whether the sandbox and its pods are to outlive the workload. Each start begins with false.
  void keep_pods(bool keeps) const;
  // Once only the pods are left. `next` has the mounts and the network that the sandbox was made with.
  void start_again(const tenants::RunSpec& next);
  void change_limits(const cgroups::Home& home, const cgroups::Limits& limits);

  void signal_workload(int number) const;
  // Has init look at its mounts, after a change on the node that the mount table does not show.
  void check_mounts() const;
  // Init runs the command of an Exec or a RunCheck, and answers on `session`.
  void exec(const Message& request, std::span<const int, 3> streams, const sys::Channel& session) const;
  // Ends every process of the tenant at once.
  void kill() const noexcept;

  // For the caller that has reaped init. Gives the workload's status, or throws why it never ran.
  sys::ExitStatus conclude(sys::ExitStatus init_status);

 private:
  Sandbox(sys::Loop& loop, const SandboxResources& held, const tenants::RunSpec& spec, OutputFds output,
          Listener listener, std::pair<sys::Channel, sys::Channel> ends);

  void announce_start();
  void read_messages();

  Listener listener_;
  cgroups::Limits limits_;
  cgroups::Tree tree_;
  std::optional<UserNamespace> users_;
  sys::Channel channel_;
  sys::Child init_;
  std::optional<netns::Network> network_;
  std::optional<sys::Watch> watch_;
  std::optional<message::Failed> failure_;
  std::optional<sys::ExitStatus> workload_status_;
  bool has_started_ = false;
  bool is_start_unannounced_ = false;
};

}  // namespace ranchshim::shim
