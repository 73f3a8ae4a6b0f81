#include "shim/sandbox/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <array>

#include "shim/runtime/log.h"
#include "shim/sandbox/devices.h"
#include "shim/sandbox/mapped_data.h"
#include "shim/sandbox/next_start.h"
#include "sys/files.h"

namespace ranchshim::shim {
namespace {

// The cgroup namespace comes later, once init is in the cgroup that is to be its root.
constexpr int tenant_namespaces = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC;
// A user namespace brings the others.
constexpr int set_up_namespaces = CLONE_NEWPID | CLONE_NEWNS;

std::optional<UserNamespace> make_user_namespace(const SandboxResources& held, const tenants::RunSpec& spec,
                                                 const cgroups::Tree& tree, OutputFds output) {
  if (!spec.security.user_namespace) {
    return std::nullopt;
  }
  UserNamespace users(spec.ids.value());
  guard_mapped_data(held.data_dir);
  tree.delegate(users.root(), allowed_devices(spec.mounts));
  users.share_pipes(std::array{STDIN_FILENO, output[0] < 0 ? STDOUT_FILENO : output[0],
                               output[1] < 0 ? STDERR_FILENO : output[1]});
  return users;
}

sys::Child start_init(const SandboxResources& held, const tenants::RunSpec& spec, OutputFds output,
                      const cgroups::Tree& tree, const std::optional<UserNamespace>& users,
                      sys::Channel init_end, const sys::Channel& launcher_end) {
  const InitSetup setup{.data_dir = held.data_dir,
                        .tree = tree,
                        .users = users ? &*users : nullptr,
                        .spec = spec,
                        .output = output,
                        .file_limit = held.file_limit};
  return {users ? set_up_namespaces : tenant_namespaces, [&] {
            // Or init would never see the end of the channel, should the launcher be dead already.
            ::close(launcher_end.fd());
            // The removal of the last run's flows would take the new workload's too.
            held.claims.flow_cleanup().wait();
            return run_init(setup, init_end);
          }};
}

}  // namespace

Sandbox::Sandbox(sys::Loop& loop, const SandboxResources& held, const tenants::RunSpec& spec,
                 OutputFds output, Listener listener)
    : Sandbox(loop, held, spec, output, std::move(listener), sys::Channel::pair()) {}

Sandbox::Sandbox(sys::Loop& loop, const SandboxResources& held, const tenants::RunSpec& spec,
                 OutputFds output, Listener listener, std::pair<sys::Channel, sys::Channel> ends)
    : listener_(std::move(listener)),
      limits_(spec.limits),
      tree_(held.home, spec.name, limits_),
      users_(make_user_namespace(held, spec, tree_, output)),
      channel_(std::move(ends.first)),
      init_(start_init(held, spec, output, tree_, users_, std::move(ends.second), channel_)) {
  // Init builds its filesystem meanwhile.
  netns::NetworkSettings settings = spec.network;
  settings.warn = log::warn;
  settings.on_damage = [this](const sys::Error& error) { listener_.on_damage(error); };
  settings.on_outage = [this](const std::optional<sys::Error>& outage) { listener_.on_outage(outage); };
  try {
    network_.emplace(
        loop, held.claims, settings,
        users_ ? users_->network() : sys::open_file(fmt::format("/proc/{}/ns/net", init_.pid()), O_RDONLY));
  } catch (const sys::Error&) {
    // An init that has failed takes its namespace with it. Its error is the cause.
    read_messages();
    if (failure_) {
      failure_->raise();
    }
    throw;
  }
  send(channel_, message::Proceed{});
  watch_.emplace(loop, channel_.fd(), [this] { read_messages(); });
}

Sandbox::~Sandbox() {
  kill();
  init_.wait_for(std::chrono::seconds(2));
  users_.reset();  // it would keep the network namespace alive
  network_.reset();
  try {
    tree_.remove();
  } catch (const sys::Error& error) {
    log::warn(error);
  }
}

void Sandbox::keep_pods(bool keeps) const {
  send(channel_, message::KeepPods{keeps});
}

void Sandbox::start_again(const tenants::RunSpec& next) {
  workload_status_.reset();
  send(channel_, message::StartAgain{},
       std::array{sys::make_memory_file("start", encode_next_start(next)).get()});
}

void Sandbox::change_limits(const cgroups::Home& home, const cgroups::Limits& limits) {
  if (limits != limits_) {
    tree_.change_limits(home, limits_, limits);
    limits_ = limits;
  }
}

void Sandbox::signal_workload(int number) const try {
  send(channel_, message::Signal{number});
} catch (const sys::Error&) {
  // Its channel is full. It passes signals on too.
  init_.signal(number);
}

void Sandbox::check_mounts() const {
  send(channel_, message::CheckMounts{});
}

void Sandbox::exec(const Message& request, std::span<const int, 3> streams,
                   const sys::Channel& session) const {
  if (users_) {
    users_->share_pipes(streams);
  }
  send(channel_, request, std::array{streams[0], streams[1], streams[2], session.fd()});
}

void Sandbox::kill() const noexcept {
  init_.signal(SIGKILL);
  tree_.thaw();
}

sys::ExitStatus Sandbox::conclude(sys::ExitStatus init_status) {
  init_.mark_reaped(init_status);
  read_messages();
  announce_start();
  if (failure_) {
    failure_->raise();
  }
  return workload_status_.value_or(init_status);
}

// Once stale flows no longer lead clients past the workload, or when it ends before that.
void Sandbox::announce_start() {
  if (std::exchange(is_start_unannounced_, false)) {
    listener_.on_started();
  }
}

void Sandbox::read_messages() {
  while (channel_.is_readable()) {
    const auto delivery = receive(channel_);
    if (!delivery) {
      // Init is on its way out, and waits for every process, frozen ones too.
      tree_.thaw();
      watch_.reset();
      return;
    }
    if (std::holds_alternative<message::Started>(delivery->message)) {
      is_start_unannounced_ = true;
      // At a later start the flows are those of the pods' clients.
      std::exchange(has_started_, true) ? announce_start()
                                        : network_->forget_stale_flows([this] { announce_start(); });
    } else if (const auto* exited = std::get_if<message::Exited>(&delivery->message)) {
      announce_start();
      workload_status_ = exited->status;
      listener_.on_workload_ended();
    } else if (const auto* failed = std::get_if<message::Failed>(&delivery->message)) {
      failure_ = *failed;
      if (has_started_) {
        listener_.on_workload_ended();
      }
    } else if (std::holds_alternative<message::OnlyPodsLeft>(delivery->message)) {
      listener_.on_only_pods_left(workload_status_.value());
    } else if (const auto* trouble = std::get_if<message::Trouble>(&delivery->message)) {
      const sys::Error error(trouble->text, trouble->hint);
      trouble->needs_restart ? listener_.on_damage(error) : log::warn(error);
    }
  }
}

}  // namespace ranchshim::shim
