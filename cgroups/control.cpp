#include "cgroups/control.h"

#include <dirent.h>
#include <fcntl.h>

#include <memory>

#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

std::string read_at(int dir, const char* path) {
  const sys::Fd file(::openat(dir, path, O_RDONLY | O_CLOEXEC));
  try {
    return sys::read_all(sys::check(file.get(), "open {}", path), path);
  } catch (const sys::Error& error) {
    if (error.code() == ENOENT || error.code() == ENODEV || error.code() == EOPNOTSUPP) {
      return {};
    }
    throw;
  }
}

}  // namespace

std::optional<std::uint64_t> parse_field(std::string_view text, std::string_view key) {
  for (const std::string_view line : sys::split(text, "\n")) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with(' ')) {
      return parse_value(line.substr(key.size()));
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> parse_value(std::string_view text) {
  const auto words = sys::split(text);
  return words.empty() ? std::nullopt : sys::parse_number<std::uint64_t>(words.front());
}

std::string read_control(const sys::Dir& cgroup, const char* file) {
  return read_at(cgroup.fd(), file);
}

std::string read_control(const sys::Path& file) {
  return read_at(AT_FDCWD, file.c_str());
}

bool is_true_root(const sys::Path& cgroup, bool unified) {
  return unified ? !sys::stat_path(cgroup / "cgroup.events")
                 : sys::stat_path(cgroup / "release_agent").has_value();
}

std::vector<std::string> child_names(const sys::Dir& cgroup) {
  // Each child adds a link.
  if (struct stat status{}; ::fstat(cgroup.fd(), &status) == 0 && status.st_nlink == 2) {
    return {};
  }
  // Dir::list() gives no types, and a cgroup has dozens of files for each child.
  sys::Fd own_offset = cgroup.open_file(".", O_RDONLY | O_DIRECTORY);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(own_offset.get()), ::closedir);
  sys::check(stream ? own_offset.release() : -1, "list {}", cgroup.path());
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (entry->d_type == DT_DIR && name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
  return names;
}

void for_each_cgroup(const sys::Dir& top, const std::function<void(const sys::Dir&)>& visit) {
  std::vector<std::string> names;
  try {
    visit(top);
    names = child_names(top);
  } catch (const sys::Error& error) {
    if (error.code() != ENOENT && error.code() != ENODEV) {
      throw;
    }
  }
  for (const std::string& name : names) {
    if (const auto child = top.subdir_if_exists(name)) {
      for_each_cgroup(*child, visit);
    }
  }
}

void delegate_controllers(const sys::Dir& cgroup) {
  const std::string available = read_control(cgroup, "cgroup.controllers");
  if (sys::split(available) == sys::split(read_control(cgroup, "cgroup.subtree_control"))) {
    return;
  }
  // In one write: cpu or pids alone would be accepted beside processes, and make the cgroup threaded.
  std::string request;
  for (const std::string_view controller : sys::split(available)) {
    request += fmt::format("+{} ", controller);
  }
  cgroup.write("cgroup.subtree_control", request);
}

}  // namespace ranchshim::cgroups
