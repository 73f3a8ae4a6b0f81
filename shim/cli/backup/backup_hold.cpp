#include "shim/cli/backup/backup_hold.h"

#include "shim/cli/steps/launcher_client.h"
#include "shim/cli/steps/sole_use.h"
#include "shim/runtime/log.h"
#include "shim/runtime/messages.h"
#include "tenants/distro/volume.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

// Nothing where the launcher has exited instead.
std::optional<sys::Channel> request_hold(const std::string& name) {
  auto launcher = reach_launcher(name);
  if (!launcher || !send(*launcher, message::Hold{})) {
    return std::nullopt;
  }
  log::info("stopping the workload for the copy");
  const auto answer = await_answer(*launcher, name);
  if (answer && std::holds_alternative<message::Failed>(answer->message)) {
    std::get<message::Failed>(answer->message).raise();
  }
  return answer && std::holds_alternative<message::Held>(answer->message) ? std::move(launcher)
                                                                          : std::nullopt;
}

}  // namespace

BackupHold::BackupHold(const tenants::Status& tenant, bool may_stop) {
  if (tenant.state != tenants::State::stopped) {
    if (!may_stop) {
      throw sys::Error(
          "it is running, and with the profile none ranchshim cannot tell which files belong together",
          "add --stop, which stops the workload for the copy and then starts it again");
    }
    launcher_ = request_hold(tenant.name);
  }
  if (!launcher_) {
    locked_ = tenants::DataDir::lock_existing(tenant.data_dir, tenants::DataDir::Term::brief);
    if (!locked_) {
      throw sys::Error(fmt::format("{} holds no tenant", tenant.data_dir),
                       "name its directory with --data-dir");
    }
    locked_->require_whole();
  }
  require_sole_use(tenant.name, tenant.data_dir);
}

void BackupHold::renew() {
  if (const auto now = std::chrono::steady_clock::now(); launcher_ && now >= next_renewal_) {
    next_renewal_ = now + std::chrono::seconds(1);
    send(*launcher_, message::Hold{});
  }
}

void BackupHold::require_unbroken() const {
  if (launcher_ && launcher_->is_readable()) {
    throw sys::Error(
        "the launcher ended during the copy, or gave up waiting for it, so the data may have changed",
        "make the backup again");
  }
}

}  // namespace ranchshim::shim
