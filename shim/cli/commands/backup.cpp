#include <unistd.h>

#include <csignal>

#include <set>
#include "shim/cli/backup/backup_hold.h"
#include "shim/cli/backup/live_copy.h"
#include "shim/cli/backup/partial_file.h"
#include "shim/cli/backup/progress.h"
#include "shim/cli/backup/retention.h"
#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/launcher_client.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/units.h"
#include "tenants/backup/pack.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/last_backup.h"
#include "tenants/state/locations.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

sys::Path destination(const sys::Path& given, const tenants::Status& tenant) {
  if (!given.has_filename()) {
    throw sys::Error(fmt::format("cannot write \"{}\": it names no file", given),
                     "name one, such as acme.tar.zst");
  }
  const sys::Path absolute = std::filesystem::absolute(given);
  sys::Path path = sys::real_path(absolute.parent_path()) / absolute.filename();
  // As written too: a symlink of the tenant's may lead out again.
  if (sys::is_within(path, tenant.data_dir) || sys::is_within(sys::normal(absolute), tenant.data_dir)) {
    throw sys::Error(fmt::format("cannot write {}: it is inside the data directory", given),
                     "keep backups on another volume");
  }
  return path;
}

// Only its launcher's lock keeps `remove` and `restore` away from a live backup, which skips what vanishes.
void require_same_launcher(const tenants::Status& tenant, const sys::Dir& root) {
  const auto is_same = [&](const tenants::Status& now) {
    return now.name == tenant.name && now.launcher_pid == tenant.launcher_pid;
  };
  if (!std::ranges::any_of(tenants::all_tenants(), is_same) || !sys::is_locked(root, tenants::lock_path)) {
    throw sys::Error("its launcher has ended during the backup, so files may be missing from it",
                     "back it up again");
  }
}

// Returns the size of the data. The tenant is free to run again on return.
std::uint64_t copy(const tenants::Status& tenant, bool may_stop, int fd, const std::string& name) {
  const sys::Dir root = sys::Dir::open(tenant.data_dir);
  // Before the workload is stopped for nothing.
  if (const auto identity = tenants::peek_identity(tenant.data_dir)) {
    tenants::require_datastore_inside(root, *identity);
  }
  // While `up` waits to replace a launcher, none has the tenant.
  const bool has_launcher = tenant.launcher_pid && reach_launcher(tenant.name);
  if (has_launcher && !sys::is_locked(root, tenants::lock_path)) {
    throw sys::Error(
        fmt::format("{} is not the directory that the running tenant writes to", tenant.data_dir),
        fmt::format("put that directory back; ranchshim status {} says where it is", tenant.name));
  }
  const bool is_live = has_launcher && !may_stop && tenants::profile_named(tenant.profile).is_kubernetes();
  std::optional<BackupHold> hold;
  if (!is_live) {
    hold.emplace(tenant, may_stop || !has_launcher);
  }
  // A damaged record would only show at the restore.
  const auto identity = tenants::read_identity(tenant.data_dir);
  if (!identity) {
    throw sys::Error(fmt::format("{} has lost its identity record", tenant.data_dir),
                     "put .ranchshim/identity.json back from a backup");
  }
  const tenants::Label label{
      .name = tenant.name,
      .created = sys::timestamp(std::time(nullptr)),
      .in_place = tenants::is_in_place(tenant.data_dir),
      .external_datastore = tenants::has_external_datastore(tenant.data_dir, *identity)};
  if (label.external_datastore) {
    log::write(log::Level::warn,
               "the backup will hold none of the cluster's objects: they are in an external datastore",
               "back up the database or etcd that datastore-endpoint names too, and keep the two together");
  }
  const auto datastore = is_live ? std::optional(copy_live_datastore(tenant, *identity, root)) : std::nullopt;
  const tenants::DatastoreCopy* const live = datastore ? &*datastore : nullptr;
  Progress progress(Progress::is_shown() ? std::optional(tenants::measure_backup(root, live)) : std::nullopt);
  tenants::Packer packer(fd, name, label, [&](std::uint64_t done) {
    progress.update(done);
    if (hold) {
      hold->renew();
    }
  });
  packer.add_tree(root, live);
  if (hold) {
    hold->require_unbroken();
  } else {
    require_same_launcher(tenant, root);
  }
  if (const std::vector<std::string>& torn = packer.torn_files(); !torn.empty()) {
    log::write(log::Level::warn,
               fmt::format("{}{} changed while it was read, and may be torn in the backup", torn.front(),
                           torn.size() > 1 ? fmt::format(", like {} more,", torn.size() - 1) : ""),
               "the datastore is whole; if a pod keeps a database there, back that up with its own tool, or "
               "add --stop");
  }
  packer.seal();
  return packer.bytes_done();
}

// The backup stands, even where this cannot be noted.
void note_success(const tenants::Status& tenant, std::time_t began) try {
  if (const auto launcher = tenants::connect_to_launcher(tenant.name)) {
    send(*launcher, message::BackedUp{std::to_string(began)});
  }
  tenants::save_last_backup(tenant.data_dir, began);
} catch (const sys::Error& error) {
  log::warn(error.with_hint("the backup is whole, but its time will not be on record"));
}

bool is_directory(const std::string& path) {
  const auto status = path != "-" ? sys::stat_path(path) : std::nullopt;
  return status && S_ISDIR(status->st_mode);
}

void back_up(const tenants::Status& tenant, const BackupOptions& options) try {
  log::set_tenant(tenant.name);
  const std::time_t began = std::time(nullptr);
  std::string name = options.to;
  if (is_directory(options.to)) {
    remove_abandoned_drafts(options.to, tenant.name);
    name = next_backup_path(options.to, tenant.name);
  }
  // Before the workload is stopped for nothing.
  std::optional<PartialFile> draft;
  if (name != "-") {
    draft.emplace(destination(name, tenant));
  } else if (::isatty(STDOUT_FILENO) == 1) {
    throw sys::Error("stdout is a terminal, which would garble the backup",
                     "redirect it; with kubectl exec or docker exec, leave out -t");
  }
  const std::uint64_t size =
      copy(tenant, options.stop, draft ? draft->fd() : STDOUT_FILENO, draft ? name : "stdout");
  if (draft) {
    draft->publish();
  }
  log::info("backed up {} of {} to {}", describe_size(size), tenant.data_dir, draft ? name : "stdout");
  note_success(tenant, began);
  if (options.keep) {
    keep_latest_backups(name, tenant.name, *options.keep);
  }
} catch (const sys::Error& error) {
  const bool is_full = error.code() == ENOSPC || error.code() == EDQUOT;
  throw is_full ? error.with_hint("make room there, or write to another volume") : error;
}

// One tenant's failure does not cost the others their backups.
int back_up_all(const BackupOptions& options) {
  std::set<std::string> names;
  std::ranges::transform(tenants::all_tenants(), std::inserter(names, names.end()), &tenants::Status::name);
  // A tenant whose volume is missing must count as a failure.
  std::ranges::move(tenants::names_with_location(), std::inserter(names, names.end()));
  std::vector<std::string> failed;
  for (const std::string& name : names) {
    try {
      log::set_tenant(name);
      back_up(tenants::find_running_tenant(name), options);
    } catch (const sys::Error& error) {
      log::error(error);
      failed.push_back(name);
    }
  }
  log::set_tenant({});
  if (!failed.empty()) {
    throw sys::Error(
        fmt::format("{} of {} backups failed: {}", failed.size(), names.size(), fmt::join(failed, ", ")));
  }
  log::info("backed up {} tenant{}", names.size(), names.size() == 1 ? "" : "s");
  return tenants::exit_status::success;
}

}  // namespace

int backup(const BackupOptions& options) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  if ((options.all || options.keep) && !is_directory(options.to)) {
    throw sys::Error(fmt::format("{} needs a directory for --to, and {} is none",
                                 options.all ? "--all" : "--keep", options.to),
                     "make it first; ranchshim does not, since its volume may be what is missing");
  }
  if (options.all) {
    return back_up_all(options);
  }
  back_up(tenants::find_tenant(options.name, options.data_dir), options);
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
