#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "shim/cli/backup/progress.h"
#include "shim/cli/backup/target.h"
#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "shim/sandbox/mapped_data.h"
#include "sys/files.h"
#include "tenants/backup/unpack.h"
#include "tenants/distro/rebuilt_files.h"
#include "tenants/places.h"
#include "tenants/state/data_dir.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/swap.h"

namespace ranchshim::shim {
namespace {

sys::Fd open_archive(const std::string& from) {
  if (from != "-") {
    return sys::open_file(from, O_RDONLY);
  }
  if (::isatty(STDIN_FILENO) == 1) {
    throw sys::Error("stdin is a terminal, and no backup",
                     "redirect it; with kubectl exec or docker exec, use -i without -t");
  }
  return sys::Fd::duplicate(STDIN_FILENO);
}

std::optional<std::uint64_t> size_of(const sys::Fd& file) {
  struct stat status {};
  if (::fstat(file.get(), &status) < 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  return static_cast<std::uint64_t>(status.st_size);
}

tenants::DataDir lock_with_consent(const RestoreOptions& options, const Target& target) {
  if (tenants::DataDir::finish_swap(target.data_dir)) {
    log::info("finished an earlier restore, which was cut short");
  }
  auto data_dir = tenants::DataDir::lock_existing(target.data_dir);
  // A refusal leaves no .ranchshim in a directory that had none.
  if (const auto root = sys::Dir::open_if_exists(target.data_dir); root && !data_dir) {
    require_consent(options, target, *root);
  }
  if (!data_dir) {
    data_dir = tenants::DataDir::create(target.data_dir);
  }
  require_consent(options, target, data_dir->root());
  return std::move(*data_dir);
}

tenants::Identity take_identity(const sys::Dir& tree, const sys::Path& data_dir, const std::string& name) {
  const sys::Path record = sys::Path(tenants::state_folder) / tenants::identity_file;
  tenants::Identity identity = tenants::parse_identity(tree.read(record), "in the backup");
  if (identity.ids) {
    keep_users_from(data_dir);
  }
  if (identity.name != name) {
    identity.name = name;
    // No file on disk depends on these, and two tenants must not share them.
    identity.ids.reset();
    tree.subdir(tenants::state_folder)
        .replace(record.filename(), tenants::serialize(identity), 0600, sys::Durability::cached);
  }
  return identity;
}

tenants::Identity stage(tenants::Unpacker& archive, std::optional<std::uint64_t> size, const sys::Dir& root,
                        const std::string& name) {
  const sys::Dir tree = tenants::begin_restore(root);
  Progress progress(size);
  archive.unpack(tree, [&](std::uint64_t done) { progress.update(done); });
  tenants::drop_image_import_caches(tree);
  tenants::Identity identity = take_identity(tree, root.path(), name);
  tenants::commit_restore(root);
  return identity;
}

// Takes away what a failed restore has made. Its own failure must not hide the first.
void abandon(tenants::DataDir data_dir, bool existed) {
  try {
    tenants::settle_restore(data_dir.root());
    if (!existed && !tenants::holds_data(data_dir.root())) {
      std::move(data_dir).destroy(false);
    }
  } catch (const sys::Error& error) {
    log::warn(error);
  }
}

void restore_from(const sys::Fd& file, const std::string& source, const RestoreOptions& options) {
  tenants::Unpacker archive(file.get(), source);
  const Target target = choose_target(options, archive.label());
  log::set_tenant(target.name);
  const bool existed = sys::stat_path(target.data_dir).has_value();
  tenants::DataDir data_dir = lock_with_consent(options, target);
  tenants::Identity identity;
  try {
    identity = stage(archive, size_of(file), data_dir.root(), target.name);
  } catch (const sys::Error& error) {
    const bool is_committed = tenants::is_swapping(data_dir.root());
    abandon(std::move(data_dir), existed);
    if (!is_committed && (error.code() == ENOSPC || error.code() == EDQUOT)) {
      throw error.with_hint("the old data is untouched; the volume needs room for it and the new together");
    }
    throw;
  }
  tenants::settle_restore(data_dir.root());
  log::info("restored {} from the backup of {}", target.data_dir, archive.label().created);
  if (archive.label().external_datastore) {
    log::write(log::Level::warn,
               "the backup holds none of the cluster's objects: they were in an external datastore",
               "restore that datastore too, or see that the tenant's datastore-endpoint still reaches it");
  }
  // The restore stands, even where the runtime directory cannot be used.
  try {
    warn_of_collisions(target, identity, archive.label().name);
    announce(target, identity);
  } catch (const sys::Error& error) {
    log::warn(error);
  }
}

}  // namespace

int restore(const RestoreOptions& options) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const std::string source = options.from == "-" ? "stdin" : options.from;
  try {
    restore_from(open_archive(options.from), source, options);
  } catch (const tenants::BadArchive& error) {
    throw sys::Error(fmt::format("cannot restore from {}: {}", source, error.what()),
                     "nothing was changed; use a whole file that ranchshim backup wrote");
  }
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
