#include "tenants/state/runtime_entry.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "sys/files.h"
#include "tenants/places.h"
#include "tenants/state/locations.h"

namespace ranchshim::tenants {
namespace {

constexpr const char* name_lock_file = "lock";
constexpr const char* live_file = "live";
constexpr const char* status_file = "status.json";
constexpr const char* socket_file = "control";
constexpr const char* stop_request_file = "stop-requested";

sys::Path tenants_folder() {
  return runtime_dir() / "tenants";
}

std::optional<sys::Dir> open_for_reading(const sys::Path& path) {
  try {
    return sys::Dir::open_if_exists(path);
  } catch (const sys::Error& error) {
    throw error.code() == EACCES ? error.with_hint("tenants' state is for root alone: use sudo") : error;
  }
}

sys::Dir make_entry(const std::string& name) {
  sys::make_directories(tenants_folder(), 0700);
  return sys::Dir::open(tenants_folder()).make_subdir(name, 0700);
}

sys::FileLock lock_name(const sys::Dir& entry, const std::string& name) {
  if (auto lock = sys::FileLock::try_acquire(entry, name_lock_file)) {
    return std::move(*lock);
  }
  throw sys::Error(fmt::format("a tenant called \"{}\" is already running", name),
                   fmt::format("give this one another name, or stop that one: ranchshim stop {}", name),
                   EBUSY);
}

void remove_entry(const sys::Dir& entry) noexcept {
  for (const char* file : {socket_file, stop_request_file, status_file, live_file, name_lock_file}) {
    ::unlinkat(entry.fd(), file, 0);
  }
  ::rmdir(entry.path().c_str());
}

// All that is certain is that a launcher has the name.
Status with_unreadable_status(const std::string& name, const sys::Error& error) {
  const sys::Path data_dir = noted_location(name).value_or(sys::real_path(default_data_parent) / name);
  Status status = Status::of(peek_identity(data_dir).value_or(Identity{}), data_dir);
  status.name = name;
  status.state = State::starting;
  status.waiting = {error.what(), error.hint()};
  return status;
}

// The launcher is gone, whatever it wrote last.
Status as_stopped(Status status) {
  if (status.pid) {
    status.last_exit = Exit::of_killed_launcher();
  }
  status.state = State::stopped;
  status.waiting.reset();
  status.pid = status.launcher_pid = std::nullopt;
  return status;
}

}  // namespace

sys::Path runtime_dir() {
  const char* const chosen = std::getenv("RANCHSHIM_RUNTIME_DIR");
  return sys::real_path(chosen != nullptr && *chosen != '\0' ? chosen : default_runtime_dir);
}

RuntimeEntry::RuntimeEntry(const std::string& name) : dir_(make_entry(name)), lock_(lock_name(dir_, name)) {
  // What a killed launcher wrote last must be corrected before we vouch for the status.
  if (const auto text = dir_.read_if_exists(status_file)) {
    try {
      if (const Status last = parse_status(*text, status_file); last.state != State::stopped) {
        publish(as_stopped(last));
      }
    } catch (const sys::Error&) {
      dir_.remove_tree(status_file);
    }
  }
  live_ = sys::FileLock::try_acquire(dir_, live_file);
  control_ = sys::listen_for_channels(dir_, socket_file);
}

RuntimeEntry::~RuntimeEntry() {
  ::unlinkat(dir_.fd(), socket_file, 0);
  if (::faccessat(dir_.fd(), status_file, F_OK, 0) < 0) {
    remove_entry(dir_);
  }
}

void RuntimeEntry::publish(const Status& status) const {
  dir_.replace(status_file, to_json(status), 0600, sys::Durability::cached);
}

sys::Path RuntimeEntry::status_path() const {
  return dir_.path() / status_file;
}

bool RuntimeEntry::is_in_place() const {
  const auto there = sys::stat_path(dir_.path());
  return lock_ && there && there->st_ino == dir_.stat(".").value().st_ino &&
         std::ranges::all_of(std::array{name_lock_file, live_file, status_file, socket_file},
                             [&](const char* file) { return dir_.stat(file).has_value(); });
}

void RuntimeEntry::restore() {
  const std::string name = dir_.path().filename();
  lock_.reset();
  live_.reset();
  sys::Dir dir = make_entry(name);
  sys::FileLock lock = lock_name(dir, name);
  live_ = sys::FileLock::try_acquire(dir, live_file);
  control_ = sys::listen_for_channels(dir, socket_file);
  dir_ = std::move(dir);
  lock_ = std::move(lock);
}

std::vector<std::string> runtime_names() {
  const auto folder = open_for_reading(tenants_folder());
  return folder ? folder->list() : std::vector<std::string>{};
}

std::optional<Status> read_runtime_status(const std::string& name) {
  bool was_live = false;
  try {
    const auto entry = open_for_reading(tenants_folder() / name);
    while (entry) {
      was_live = sys::is_locked(*entry, live_file);
      const auto text = entry->read_if_exists(status_file);
      if (!text) {
        break;
      }
      // Where a launcher came or went meanwhile, there is no telling whose text this is.
      if (sys::is_locked(*entry, live_file) == was_live) {
        Status status = parse_status(*text, entry->path() / status_file);
        return was_live ? status : as_stopped(std::move(status));
      }
    }
  } catch (const sys::Error& error) {
    if (error.code() == EACCES) {
      throw;
    }
    if (was_live) {
      return with_unreadable_status(name, error);
    }
  }
  return std::nullopt;
}

std::optional<sys::Channel> connect_to_launcher(const std::string& name) {
  const auto entry = open_for_reading(tenants_folder() / name);
  return entry ? sys::Channel::connect(*entry, socket_file) : std::nullopt;
}

void set_stop_request(const std::string& name, bool is_requested) {
  const sys::Path file = tenants_folder() / name / stop_request_file;
  // Where that fails, the control socket still takes the request.
  static_cast<void>(is_requested ? ::mknod(file.c_str(), S_IFREG | 0600, 0) : ::unlink(file.c_str()));
}

bool has_stop_request(const std::string& name) {
  return ::access((tenants_folder() / name / stop_request_file).c_str(), F_OK) == 0;
}

void forget_tenant(const std::string& name, const sys::Path& data_dir) {
  const auto status = read_runtime_status(name);
  if (status && status->data_dir == data_dir) {
    const sys::Dir entry = sys::Dir::open(tenants_folder() / name);
    if (const auto lock = sys::FileLock::try_acquire(entry, name_lock_file)) {
      remove_entry(entry);
    }
  }
}

}  // namespace ranchshim::tenants
