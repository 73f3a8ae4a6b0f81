#include "tenants/state/exit_log.h"

#include <fcntl.h>
#include <unistd.h>

#include "sys/printable.h"
#include "tenants/places.h"
#include "tenants/state/data_dir.h"

namespace ranchshim::tenants {
namespace {

constexpr const char* exits_file = "exits.json";
// There from a run's start until its exit is entered.
constexpr const char* running_mark = &running_mark_path[state_folder.size() + 1];
constexpr std::size_t kept_exits = 10;

std::vector<Exit> read_exits(const sys::Dir& state_dir) {
  std::vector<Exit> exits;
  try {
    if (const auto text = state_dir.read_if_exists(exits_file)) {
      exits = parse_exits(*text);
    }
  } catch (const std::exception&) {
    exits.clear();  // a damaged history stops no start
  }
  if (::faccessat(state_dir.fd(), running_mark, F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
    exits.push_back(Exit::of_killed_launcher());
  }
  return exits;
}

}  // namespace

ExitLog::ExitLog(const sys::Dir& state_dir) : state_dir_(state_dir), exits_(read_exits(state_dir)) {}

std::optional<Exit> ExitLog::last() const {
  return exits_.empty() ? std::nullopt : std::optional(exits_.back());
}

void ExitLog::begin_run() const {
  ::mknodat(state_dir_.fd(), running_mark, S_IFREG | 0600, 0);
}

std::optional<sys::Error> ExitLog::end_run(const Exit& exit) {
  exits_.push_back(exit);
  exits_.erase(exits_.begin(),
               exits_.end() - static_cast<std::ptrdiff_t>(std::min(exits_.size(), kept_exits)));
  std::optional<sys::Error> failure;
  try {
    state_dir_.replace(exits_file, to_json(exits_), 0600, sys::Durability::cached);
  } catch (const sys::Error& error) {
    failure = error.with_hint("this exit will not be on record; check the data volume");
  }
  ::unlinkat(state_dir_.fd(), running_mark, 0);
  return failure;
}

std::optional<Exit> last_recorded_exit(const sys::Path& data_dir) {
  try {
    if (DataDir::is_locked(data_dir)) {
      return std::nullopt;
    }
    return ExitLog(sys::Dir::open(data_dir).subdir(state_folder)).last();
  } catch (const sys::Error&) {
    return std::nullopt;
  }
}

void write_termination_log(const Exit& exit) {
  const sys::Fd file(
      ::open("/dev/termination-log", O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file) {
    ::dprintf(file.get(), "%s: %s\n", std::string(to_string(exit.cause)).c_str(),
              sys::printable(exit.detail).c_str());
  }
  if (file && !exit.remedy.empty()) {
    ::dprintf(file.get(), "hint: %s\n", sys::printable(exit.remedy).c_str());
  }
}

}  // namespace ranchshim::tenants
