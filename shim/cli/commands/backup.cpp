#include <unistd.h>

#include <csignal>

#include "shim/cli/backup/backup_hold.h"
#include "shim/cli/backup/partial_file.h"
#include "shim/cli/backup/progress.h"
#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/units.h"
#include "tenants/backup/pack.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"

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

// Returns the size of the data. The tenant is free to run again on return.
std::uint64_t copy(const tenants::Status& tenant, bool may_stop, int fd, const std::string& name) {
  const sys::Dir root = sys::Dir::open(tenant.data_dir);
  // Before the workload is stopped for nothing.
  if (const auto identity = tenants::peek_identity(tenant.data_dir)) {
    tenants::require_datastore_inside(root, *identity);
  }
  BackupHold hold(tenant, may_stop);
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
  Progress progress(Progress::is_shown() ? std::optional(tenants::measure_backup(root)) : std::nullopt);
  tenants::Packer packer(fd, name, label, [&](std::uint64_t done) {
    progress.update(done);
    hold.renew();
  });
  packer.add_tree(root);
  hold.require_unbroken();
  packer.seal();
  return packer.bytes_done();
}

}  // namespace

int backup(const BackupOptions& options) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const tenants::Status tenant = tenants::find_tenant(options.name, options.data_dir);
  log::set_tenant(tenant.name);
  // Before the workload is stopped for nothing.
  std::optional<PartialFile> draft;
  if (options.to != "-") {
    draft.emplace(destination(options.to, tenant));
  } else if (::isatty(STDOUT_FILENO) == 1) {
    throw sys::Error("stdout is a terminal, which would garble the backup",
                     "redirect it; with kubectl exec or docker exec, leave out -t");
  }
  const std::string name = draft ? options.to : "stdout";
  try {
    const std::uint64_t size = copy(tenant, options.stop, draft ? draft->fd() : STDOUT_FILENO, name);
    if (draft) {
      draft->publish();
    }
    log::info("backed up {} of {} to {}", describe_size(size), tenant.data_dir, name);
  } catch (const sys::Error& error) {
    const bool is_full = error.code() == ENOSPC || error.code() == EDQUOT;
    throw is_full ? error.with_hint("make room there, or write to another volume") : error;
  }
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
