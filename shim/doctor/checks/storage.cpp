// Checks of the filesystems that hold the data directories, or will.
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <set>

#include "shim/doctor/checks/checks.h"
#include "shim/doctor/kernel/modules.h"
#include "shim/doctor/kernel/overlay_trial.h"
#include "sys/files.h"
#include "tenants/spec/disk_limits.h"

namespace ranchshim::shim::doctor {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// One filesystem, and the tenants on it.
struct Disk {
  sys::Path folder;  // a data directory, or the nearest folder above it that exists
  std::vector<const tenants::DryRun*> dry_runs;

  [[nodiscard]] bool serves(bool (*kind)(const tenants::DryRun&)) const {
    return std::ranges::any_of(dry_runs, [&](const tenants::DryRun* tenant) { return kind(*tenant); });
  }
};

std::vector<Disk> disks_of(const Subject& subject) {
  std::map<dev_t, Disk> by_device;
  for (const tenants::DryRun& tenant : subject.dry_runs) {
    sys::Path folder = tenant.reservation.storage.data_dir;
    auto status = sys::stat_path(folder);
    while (!status && folder.has_relative_path()) {
      folder = folder.parent_path();
      status = sys::stat_path(folder);
    }
    by_device.try_emplace(status ? status->st_dev : 0, Disk{folder, {}})
        .first->second.dry_runs.push_back(&tenant);
  }
  std::vector<Disk> disks;
  disks.reserve(by_device.size());
  for (auto& [device, disk] : by_device) {
    disks.push_back(std::move(disk));
  }
  return disks;
}

Verdict worst_disk(const std::vector<Disk>& disks, const std::function<Verdict(const Disk&)>& judge) {
  std::vector<Verdict> verdicts(disks.size());
  std::ranges::transform(disks, verdicts.begin(), judge);
  return worst_of(verdicts);
}

struct statfs inspect(const sys::Path& folder) {
  struct statfs status {};
  sys::check(::statfs(folder.c_str(), &status), "inspect the filesystem of {}", folder);
  return status;
}

// Nothing where all is well. A tenant may have its snapshots on another mount than its data.
std::optional<Verdict> judge_snapshots(const Subject& subject, const Disk& disk) {
  std::set<const sys::MountEntry*> tried;
  for (const tenants::DryRun* tenant : disk.dry_runs) {
    const auto& folder = needs_of(*tenant).snapshot_folder;
    if (!folder || !tried.insert(sys::mount_holding(subject.host.mounts, *folder)).second) {
      continue;
    }
    if (presence_of(tenants::overlay_module) != Presence::active) {
      return not_checked("the overlay module is not loaded, so no overlay mount was tried",
                         "on the node, run `modprobe overlay`");
    }
    if (const auto fault = try_overlay_snapshots(*folder)) {
      return fail(fault->what(), fault->hint());
    }
  }
  return std::nullopt;
}

Verdict judge_filesystem(const Subject& subject, const Disk& disk) {
  const struct statfs status = inspect(disk.folder);
  const sys::MountEntry* mount = sys::mount_holding(subject.host.mounts, disk.folder);
  const std::string place =
      fmt::format("{} is on {}", disk.folder, mount != nullptr ? mount->type : "a filesystem");
  const std::string remedy = "mount an ext4 or XFS volume there, or point storage.data_dir at one";
  if ((static_cast<unsigned long>(status.f_flags) & ST_RDONLY) != 0) {
    return fail(place + ", mounted read-only", "mount it read-write, or change storage.data_dir");
  }
  if (auto verdict = judge_snapshots(subject, disk)) {
    return std::move(*verdict);
  }
  if (status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC ||
      status.f_type == OVERLAYFS_SUPER_MAGIC) {
    return warn(place + ": the data may not outlast this boot or container", remedy);
  }
  return ok(place);
}

Verdict judge_space(const Subject& subject, const Disk& disk) {
  const struct statfs status = inspect(disk.folder);
  const auto block = static_cast<std::uint64_t>(status.f_frsize);
  const std::uint64_t free_mebibytes = status.f_bavail * block >> 20U;
  std::uint64_t needed = 0;
  std::uint64_t least = 0;
  for (const tenants::DryRun* tenant : disk.dry_runs) {
    needed += needs_of(*tenant).allowance.disk_mebibytes;
    least = std::max(least, needs_of(*tenant).allowance.least_disk_mebibytes);
  }
  needed = subject.scaled(needed);
  const std::string message = fmt::format("{} has {} MiB free", disk.folder, free_mebibytes);
  const std::string remedy = "free some space, or grow the volume";
  if (free_mebibytes < least) {
    return fail(message + ", too little to start", remedy);
  }
  if (free_mebibytes < needed) {
    return warn(fmt::format("{}; allow {} MiB for its tenants", message, needed), remedy);
  }
  if (disk.serves(runs_kubelet) && status.f_bavail < status.f_blocks / 20) {
    return warn(message + ", under the 5% at which kubelet evicts pods", remedy);
  }
  return ok(message);
}

// Appends and syncs as etcd does to its log, in a file that has no name and goes when it is closed.
Verdict judge_fsync(const Disk& disk, Clock::duration time_allowed) {
  const sys::Fd file = sys::open_file(disk.folder, O_TMPFILE | O_WRONLY, 0600);
  const std::string record(2300, 'x');
  constexpr std::size_t samples = 20;
  std::vector<Clock::duration> times;
  const auto deadline = Clock::now() + time_allowed;
  while (times.empty() || (times.size() < samples && Clock::now() < deadline)) {
    sys::write_all(file.get(), record, disk.folder.native());
    const auto start = Clock::now();
    sys::check(::fdatasync(file.get()), "sync a file in {}", disk.folder);
    times.push_back(Clock::now() - start);
  }
  std::ranges::sort(times);
  const Clock::duration slow = times[(times.size() - 1) * 9 / 10];
  const std::string message =
      fmt::format("fdatasync in {} takes {:.1f} ms (90th percentile of {})", disk.folder,
                  std::chrono::duration<double, std::milli>(slow).count(), times.size());
  if (slow > 10ms) {
    return warn(message + "; etcd wants under 10 ms", "put storage.data_dir on a faster or less busy disk");
  }
  return ok(message);
}

}  // namespace

Verdict check_data_filesystem(const Subject& subject) {
  for (const tenants::DryRun& tenant : subject.dry_runs) {
    try {
      tenants::require_enforceable_disk_limits(tenant.config, tenant.reservation.storage.data_dir);
    } catch (const sys::Error& error) {
      if (error.code() != EPERM && error.code() != EACCES) {
        return fail(fmt::format("{}: {}", tenant.reservation.name, error.what()), error.hint());
      }
    }
  }
  return worst_disk(disks_of(subject), [&](const Disk& disk) { return judge_filesystem(subject, disk); });
}

Verdict check_data_space(const Subject& subject) {
  return worst_disk(disks_of(subject), [&](const Disk& disk) { return judge_space(subject, disk); });
}

Verdict check_data_fsync(const Subject& subject) {
  const std::vector<Disk> disks = disks_of(subject);
  const Clock::duration share = Clock::duration(250ms) / std::ssize(disks);
  return worst_disk(disks, [&](const Disk& disk) { return judge_fsync(disk, share); });
}

}  // namespace ranchshim::shim::doctor
