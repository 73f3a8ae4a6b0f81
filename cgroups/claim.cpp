#include "cgroups/claim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "cgroups/control.h"
#include "sys/printable.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

constexpr std::string_view prefix = "ranchshim-";

// Nothing for a cgroup that is no tenant's, such as a systemd unit that starts the same way.
std::optional<std::string_view> tenant_of(std::string_view entry) {
  if (!entry.starts_with(prefix)) {
    return std::nullopt;
  }
  entry.remove_prefix(prefix.size());
  const std::size_t dot = entry.find('.');
  if (dot != std::string_view::npos && !sys::parse_number<unsigned>(entry.substr(dot + 1))) {
    return std::nullopt;
  }
  return entry.substr(0, dot);
}

bool try_flock(const sys::Dir& cgroup, int kind) {
  if (::flock(cgroup.fd(), kind | LOCK_NB) == 0) {
    return true;
  }
  sys::check(errno == EWOULDBLOCK ? 0 : -1, "lock the cgroup {}", cgroup.path());
  return false;
}

// False while a process is left in it.
bool remove_cgroup(const sys::Dir& parent, const std::string& name) {
  const auto remove = [&] {
    const bool gone = ::unlinkat(parent.fd(), name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
    sys::check(gone || errno == EBUSY ? 0 : -1, "remove the cgroup {}/{}", parent.path(), name);
    return gone;
  };
  if (remove()) {
    return true;
  }
  if (const auto cgroup = parent.subdir_if_exists(name)) {
    for (const std::string& child : child_names(*cgroup)) {
      remove_cgroup(*cgroup, child);
    }
  }
  return remove();
}

sys::Error still_occupied(const sys::Dir& top) {
  sys::Path occupied = top.path();
  for_each_cgroup(top, [&](const sys::Dir& cgroup) {
    if (!read_control(cgroup, "cgroup.procs").empty()) {
      occupied = cgroup.path();
    }
  });
  return sys::Error(
      fmt::format("cannot remove the cgroup {}: processes of the last run are still in it", top.path()),
      fmt::format("{}/cgroup.procs lists them; one that a kill does not end is waiting for a disk or mount",
                  sys::printable(occupied.native())),
      EBUSY);
}

}  // namespace

Claim::Claim(Hierarchy hierarchy, sys::Dir dir) : hierarchy_(std::move(hierarchy)), dir_(std::move(dir)) {}

Claim::Claim(Claim&& other) noexcept
    : hierarchy_(std::move(other.hierarchy_)),
      dir_(std::move(other.dir_)),
      owned_(std::exchange(other.owned_, false)) {}

Claim::~Claim() {
  try {
    sys::Retry none({});
    remove(none);
  } catch (const std::exception&) {
    // The tenant's next start sweeps it.
  }
}

std::optional<Claim> Claim::try_lock(const Hierarchy& hierarchy, const std::string& entry) {
  auto dir = sys::Dir::open_if_exists(hierarchy.dir / entry);
  // Its last holder may have removed it between our open and our lock. It then has no files.
  if (!dir || !try_flock(*dir, LOCK_EX) || !dir->stat("cgroup.procs")) {
    return std::nullopt;
  }
  return Claim(hierarchy, std::move(*dir));
}

Claim Claim::create(const Hierarchy& hierarchy, std::string_view name) {
  for (unsigned number = 1;; ++number) {
    const std::string entry =
        number == 1 ? fmt::format("{}{}", prefix, name) : fmt::format("{}{}.{}", prefix, name, number);
    const sys::Path path = hierarchy.dir / entry;
    if (::mkdir(path.c_str(), 0755) == 0) {
      // Until it is locked, a namesake's sweep can take it for abandoned. That sweep then removes it.
      try {
        if (auto claim = try_lock(hierarchy, entry)) {
          return std::move(*claim);
        }
      } catch (const sys::Error&) {
        ::rmdir(path.c_str());
        throw;
      }
    } else if (const int code = errno; code != EEXIST) {
      throw sys::Error::system(code, fmt::format("create the cgroup {}", path),
                               code == EAGAIN ? "raise cgroup.max.descendants and cgroup.max.depth above it"
                                              : "run as root, in a privileged container if in one");
    }
  }
}

std::vector<Claim> Claim::adopt_abandoned(const Hierarchy& hierarchy, std::string_view name) {
  std::vector<Claim> claims;
  for (const std::string& entry : child_names(sys::Dir::open(hierarchy.dir))) {
    if (auto claim = tenant_of(entry) == name ? try_lock(hierarchy, entry) : std::nullopt) {
      claims.push_back(std::move(*claim));
    }
  }
  return claims;
}

void Claim::thaw() const noexcept {
  if (!owned_ || !hierarchy_.has("freezer")) {
    return;
  }
  try {
    for_each_cgroup(dir_, [](const sys::Dir& cgroup) { cgroup.write("freezer.state", "THAWED"); });
  } catch (const std::exception&) {
    // What stays frozen keeps the tree occupied, which remove() reports.
  }
}

void Claim::remove(sys::Retry& retry) {
  if (!std::exchange(owned_, false)) {
    return;
  }
  const sys::Dir parent = sys::Dir::open(hierarchy_.dir);
  while (!remove_cgroup(parent, dir_.path().filename())) {
    if (!retry.wait()) {
      throw still_occupied(dir_);
    }
  }
}

std::vector<sys::Path> abandoned_trees(const Hierarchy& hierarchy) {
  const sys::Dir home = sys::Dir::open(hierarchy.dir);
  std::vector<sys::Path> trees;
  for (const std::string& entry : child_names(home)) {
    const auto dir = tenant_of(entry) ? home.subdir_if_exists(entry) : std::nullopt;
    if (dir && try_flock(*dir, LOCK_SH)) {
      trees.push_back(dir->path());
    }
  }
  return trees;
}

}  // namespace ranchshim::cgroups
