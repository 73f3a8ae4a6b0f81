#include "tenants/distro/run_logs.h"

#include <unistd.h>

#include <tuple>

#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

// An old component follows its fatal line with the stack of every goroutine.
constexpr off_t longest_excerpt = off_t{8} << 20U;
constexpr off_t fingerprint_size = 256;
constexpr std::size_t most_rotated_parts = 2;

struct stat status_of(const sys::Fd& file) {
  struct stat status {};
  sys::check(::fstat(file.get(), &status), "inspect a log file");
  return status;
}

auto written_at(const struct stat& status) {
  return std::tie(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string read_range(const sys::Fd& file, off_t from, off_t to) {
  from = std::max({from, to - longest_excerpt, off_t{0}});
  std::string text(static_cast<std::size_t>(std::max(to - from, off_t{0})), '\0');
  text.resize(static_cast<std::size_t>(
      sys::check(::pread(file.get(), text.data(), text.size(), from), "read a log file")));
  return text;
}

// Newest first. k3s itself renames k3s.log to k3s-2021-07-20T14-25-00.000.log, and logrotate to k3s.log.1.
std::vector<std::string> rotated_parts(const sys::Dir& folder, const sys::Path& name) {
  std::vector<std::string> parts = folder.list();
  std::erase_if(parts, [&](const std::string& part) {
    return part != name.native() + ".1" &&
           !(part.starts_with(name.stem().native() + "-2") && part.ends_with(name.extension().native()));
  });
  std::reverse(parts.begin(), parts.end());
  return parts;
}

}  // namespace

RunLogs::RunLogs(const sys::Dir& data_dir, std::span<const sys::Path> files) : data_dir_(data_dir) {
  for (const sys::Path& seen_by_tenant : files) {
    if (!sys::is_within(seen_by_tenant, data_mount_point)) {
      continue;
    }
    Log& log = logs_.emplace_back();
    log.file = seen_by_tenant.lexically_relative(data_mount_point);
    try {
      if (const auto folder = data_dir.subdir_if_exists(log.file.parent_path())) {
        log.older_parts = rotated_parts(*folder, log.file.filename());
      }
      if (auto file = data_dir.open_regular_if_exists(log.file)) {
        const struct stat status = status_of(*file);
        std::string last_bytes = read_range(*file, status.st_size - fingerprint_size, status.st_size);
        log.mark = Mark{std::move(*file), status, std::move(last_bytes)};
      }
    } catch (const sys::Error&) {
      logs_.pop_back();
    }
  }
}

std::string RunLogs::added_since(const Mark& mark) {
  const struct stat now = status_of(mark.file);
  const off_t old_end = mark.status.st_size;
  // A file that was truncated and written again may be as long as before, and even read the same.
  const bool was_only_added_to =
      read_range(mark.file, old_end - fingerprint_size, old_end) == mark.last_bytes &&
      (now.st_size > old_end || written_at(now) == written_at(mark.status));
  return read_range(mark.file, was_only_added_to ? old_end : 0, now.st_size);
}

void RunLogs::read_log(const Log& log, std::vector<LogExcerpt>& excerpts) const {
  const sys::Dir folder = data_dir_.subdir(log.file.parent_path());
  std::vector<std::string> names = rotated_parts(folder, log.file.filename());
  std::erase_if(names, [&](const std::string& name) {
    return std::find(log.older_parts.begin(), log.older_parts.end(), name) != log.older_parts.end();
  });
  names.resize(std::min(names.size(), most_rotated_parts));
  names.insert(names.begin(), log.file.filename());
  for (const std::string& name : names) {
    if (const auto file = folder.open_regular_if_exists(name)) {
      const struct stat status = status_of(*file);
      if (!log.mark || status.st_ino != log.mark->status.st_ino) {
        excerpts.push_back({log.file, read_range(*file, 0, status.st_size)});
      }
    }
  }
  if (log.mark) {
    excerpts.push_back({log.file, added_since(*log.mark)});
  }
}

std::vector<LogExcerpt> RunLogs::read() const {
  std::vector<LogExcerpt> excerpts;
  for (const Log& log : logs_) {
    try {
      read_log(log, excerpts);
    } catch (const sys::Error&) {
      continue;
    }
  }
  return excerpts;
}

}  // namespace ranchshim::tenants
