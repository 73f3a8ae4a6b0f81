#include "shim/cli/backup/live_copy.h"

#include "shim/cli/steps/launcher_client.h"
#include "sys/retry.h"
#include "tenants/distro/volume.h"

namespace ranchshim::shim {
namespace {

// Another backup's pause is over in a moment.
sys::Channel freeze(const std::string& name) {
  for (sys::Retry retry(std::chrono::seconds(10));;) {
    auto launcher = reach_launcher(name);
    const auto answer =
        launcher && send(*launcher, message::Freeze{}) ? await_answer(*launcher, name) : std::nullopt;
    const auto* const failed = answer ? std::get_if<message::Failed>(&answer->message) : nullptr;
    if (failed != nullptr && failed->code == EAGAIN && retry.wait()) {
      continue;
    }
    require_success(answer);
    if (!answer) {
      throw sys::Error("it stopped, or could not be paused, while its datastore was copied",
                       "make the backup again");
    }
    return std::move(*launcher);
  }
}

}  // namespace

tenants::DatastoreCopy copy_live_datastore(const tenants::Status& tenant, const tenants::Identity& identity,
                                           const sys::Dir& root) try {
  tenants::DatastoreCopy copy(root);
  // Most of the work is done before the pause.
  copy.catch_up(tenants::datastore_places(root, identity));
  const sys::Channel launcher = freeze(tenant.name);
  copy.catch_up(tenants::datastore_places(root, identity));
  if (launcher.is_readable()) {
    throw sys::Error("the pause ended before its datastore was copied, so the copy may not be consistent",
                     "make the backup again; if the datastore is very large or its disk slow, add --stop");
  }
  return copy;
} catch (const sys::Error& error) {
  if (error.code() == ENOSPC || error.code() == EDQUOT) {
    throw sys::Error(
        error.what(),
        fmt::format("{} needs room for a second copy of the datastore; or add --stop", tenant.data_dir));
  }
  throw;
}

}  // namespace ranchshim::shim
