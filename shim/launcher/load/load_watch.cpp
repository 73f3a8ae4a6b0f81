#include "shim/launcher/load/load_watch.h"

#include "shim/launcher/gate/memory_room.h"
#include "shim/runtime/log.h"

namespace ranchshim::shim {
namespace {

constexpr sys::Duration sampling_while_starting{250};
constexpr sys::Duration sampling_while_settling{1000};
constexpr sys::Duration sampling_once_settled{5000};
// Longer than the stall that costs Rancher or k3s a lease.
constexpr std::chrono::seconds remembered_time{70};
// MemAvailable counts the pages that are being thrashed, so it never falls to nothing.
constexpr sys::Bytes available_in_a_thrash = sys::mebibytes(512);

}  // namespace

LoadWatch::LoadWatch(sys::Loop& loop, const Sandbox& sandbox, const cgroups::Home& home, Listener listener)
    : loop_(loop), sandbox_(sandbox), home_(home), listener_(std::move(listener)) {
  timer_.emplace(loop_, sys::Duration{}, [this] { sample_regularly(); });
}

void LoadWatch::sample_regularly() {
  const auto now = std::chrono::steady_clock::now();
  timer_.emplace(loop_,
                 !ready_at_                         ? sampling_while_starting
                 : now - *ready_at_ < settling_time ? sampling_while_settling
                                                    : sampling_once_settled,
                 [this] { sample_regularly(); });
  sample();
}

void LoadWatch::sample() try {
  const auto now = std::chrono::steady_clock::now();
  history_.push_back({now, sandbox_.tree().load()});
  while (now - history_.front().time > remembered_time) {
    history_.pop_front();
  }
  std::optional<Thrash> thrash;
  if (const auto rate = thrash_rate(history_)) {
    // Once a process has died of it, the memory is free again and no limit shows as reached.
    const bool goes_on = last_thrash_ && now - last_thrash_at_ < 2 * sampling_once_settled;
    thrash = locate(*rate);
    if (!goes_on || thrash->limit || !last_thrash_->limit) {
      last_thrash_ = thrash;
    }
    thrash = last_thrash_;
    last_thrash_at_ = now;
  }
  listener_(history_.back().load.memory.working_set, thrash);
} catch (const sys::Error& error) {
  log::debug("cannot sample the load: {}", error.what());
}

Thrash LoadWatch::locate(sys::Bytes rate) const {
  if (const auto reached = sandbox_.tree().reached_memory_limit()) {
    return {rate, reached->is_tenant_limit ? Thrash::Bound::tenant : Thrash::Bound::inside, reached->limit};
  }
  const std::vector<cgroups::MemoryLimit> above = home_.memory_limits();
  if (const auto reached = std::ranges::find_if(above, &cgroups::MemoryLimit::is_reached);
      reached != above.end()) {
    return {rate, Thrash::Bound::above, *reached};
  }
  if (available_memory() < available_in_a_thrash) {
    return {rate, Thrash::Bound::node};
  }
  const auto tightest = home_.memory_above();
  const bool is_in_sight = std::ranges::find(above, tightest, &cgroups::MemoryLimit::limit) != above.end();
  return {rate, Thrash::Bound::hidden, std::nullopt, is_in_sight ? std::nullopt : tightest};
}

std::vector<Bottleneck> LoadWatch::bottlenecks() const {
  const bool is_recent = std::chrono::steady_clock::now() - last_thrash_at_ < remembered_time;
  return find_bottlenecks(history_, is_recent ? last_thrash_ : std::nullopt);
}

}  // namespace ranchshim::shim
