#include "shim/launcher/gate/gate.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view waiting = "wait-";
constexpr std::string_view starting = "slot-";
// Holds the time of the last admission.
constexpr const char* admission_file = "admitted";

// The lock is held for microseconds.
constexpr sys::Duration lock_retry = 5ms;
// How often someone far back looks at how the queue has moved, for the log's sake alone.
constexpr sys::Duration progress_interval = 30s;

sys::Dir open_gate(const sys::Path& path) {
  try {
    sys::make_directories(path, 0700);
    return sys::Dir::open(path);
  } catch (const sys::Error& error) {
    throw error.with_hint("set gate.dir to a directory that can be written").about("gate.dir");
  }
}

// In order: the numbers have one width.
std::vector<std::string> with_prefix(std::vector<std::string> names, std::string_view prefix) {
  std::erase_if(names, [&](const std::string& name) {
    return !name.starts_with(prefix) || !sys::parse_number<std::uint64_t>(name.substr(prefix.size()));
  });
  return names;
}

std::string next_name(const std::vector<std::string>& names, std::string_view prefix) {
  const std::uint64_t last =
      names.empty() ? 0 : *sys::parse_number<std::uint64_t>(names.back().substr(prefix.size()));
  return fmt::format("{}{:020}", prefix, last + 1);
}

// The one clock that containers with a time namespace share too.
sys::Duration wall_clock() {
  return std::chrono::duration_cast<sys::Duration>(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace

sys::Fd try_lock_gate(const sys::Dir& gate) {
  sys::Fd lock = gate.open_file(".", O_RDONLY | O_DIRECTORY);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) < 0) {
    sys::check(errno == EWOULDBLOCK ? 0 : -1, "lock the gate {}", gate.path());
    lock.reset();
  }
  return lock;
}

GateTicket::GateTicket(sys::Loop& loop, const tenants::GatePolicy& policy, Listener listener)
    : loop_(loop), policy_(policy), listener_(std::move(listener)), dir_(open_gate(policy.dir)) {
  wake_after({});
}

// Another launcher may have made the directory again, and a FIFO of our name in it.
bool GateTicket::has_lost_its_place() const {
  struct stat ours {};
  const auto there = sys::stat_path(policy_.dir / name_);
  return !there || ::fstat(fifo_ ? fifo_.get() : dir_.fd(), &ours) < 0 || there->st_ino != ours.st_ino;
}

void GateTicket::restore() {
  if (fifo_ && name_.starts_with(waiting) && has_lost_its_place()) {
    wake_after({});
  }
}

void GateTicket::advance() {
  others_.clear();
  timer_.reset();
  if (has_lost_its_place()) {
    log::info("the gate {} was deleted: queueing again", policy_.dir);
    fifo_.reset();
    name_.clear();
    dir_ = open_gate(policy_.dir);
  }
  {
    const sys::Fd lock = try_lock_gate(dir_);
    if (!lock) {
      wake_after(lock_retry);
      return;
    }
    if (!try_to_enter()) {
      return;
    }
  }
  others_.clear();
  timer_.emplace(loop_, policy_.hold, [this] {
    log::info("still starting after {}: letting the next tenant start too", sys::to_string(policy_.hold));
    leave();
  });
  // From a copy, since it may destroy this ticket.
  const sys::Callback on_admitted = std::move(listener_.on_admitted);
  on_admitted();
}

bool GateTicket::try_to_enter() {
  const std::vector<std::string> names = dir_.list();
  std::vector<std::string> ahead = with_prefix(names, waiting);
  if (name_.empty()) {
    hold(next_name(ahead, waiting));
  }
  ahead.erase(std::lower_bound(ahead.begin(), ahead.end(), name_), ahead.end());
  while (!ahead.empty() && !watch(ahead.back())) {
    ahead.pop_back();
  }
  if (!ahead.empty()) {
    report(ahead.size() + 1);
    wake_after(progress_interval);
    return false;
  }

  std::vector<std::string> slots = with_prefix(names, starting);
  std::erase_if(slots, [&](const std::string& name) { return !watch(name); });
  const sys::Duration early_by = spacing_left();
  if (slots.size() >= policy_.slots || early_by > 0ms) {
    report(1);
    if (early_by > 0ms) {
      wake_after(early_by);
    }
    return false;
  }
  if (!listener_.may_enter(slots.size())) {
    others_.clear();
    leave();
    return false;
  }
  hold(next_name(slots, starting));
  sys::write_all(dir_.open_file(admission_file, O_WRONLY | O_CREAT, 0600).get(),
                 fmt::format("{:020}", wall_clock().count()), admission_file);
  return true;
}

sys::Duration GateTicket::spacing_left() const {
  if (policy_.spacing == 0ms) {
    return 0ms;
  }
  const sys::Duration last(
      sys::parse_number<std::int64_t>(dir_.read_if_exists(admission_file).value_or("")).value_or(0));
  const sys::Duration now = wall_clock();
  // A time in the future means that the clock was set back, which must not close the gate.
  return last > now || last < 0ms ? 0ms : policy_.spacing - (now - last);
}

bool GateTicket::watch(const std::string& name) {
  sys::Fd fifo(::openat(dir_.fd(), name.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (!fifo && errno == ENOENT) {
    return false;
  }
  sys::check(fifo.get(), "open {}/{}", policy_.dir, name);
  // Nobody ever writes, so a read that would wait means that the holder lives.
  if (char byte = 0; ::read(fifo.get(), &byte, 1) >= 0 || errno != EAGAIN) {
    ::unlinkat(dir_.fd(), name.c_str(), 0);
    return false;
  }
  Other& other = others_.emplace_back();
  other.fifo = std::move(fifo);
  other.watch.emplace(loop_, other.fifo.get(), [this] { advance(); });
  return true;
}

void GateTicket::hold(const std::string& name) {
  sys::check(::mkfifoat(dir_.fd(), name.c_str(), 0600), "queue at the gate {}", policy_.dir);
  sys::Fd fifo = dir_.open_file(name, O_RDWR | O_NONBLOCK);
  leave();
  name_ = name;
  fifo_ = std::move(fifo);
}

void GateTicket::leave() noexcept {
  if (fifo_) {
    ::unlinkat(dir_.fd(), name_.c_str(), 0);
    fifo_.reset();
  }
}

void GateTicket::wake_after(sys::Duration delay) {
  timer_.emplace(loop_, delay, [this] { advance(); });
}

void GateTicket::report(std::size_t place) {
  if (std::exchange(reported_place_, place) != place) {
    log::info("waiting at the gate: number {} in line", place);
  }
}

}  // namespace ranchshim::shim
