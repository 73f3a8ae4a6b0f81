#include "shim/launcher/load/oom_watch.h"

namespace ranchshim::shim {
namespace {

// Time for a parent to notice its child's death and give up.
constexpr std::chrono::seconds aftermath{3};

}  // namespace

OomWatch::OomWatch(sys::Loop& loop, const Sandbox& sandbox)
    : loop_(loop), sandbox_(sandbox), notifier_(sandbox.oom_notifier()) {
  // The workload has a head start, and the notifier knows nothing of what came before it.
  if (const std::uint64_t kills = count_kills(); kills > 0) {
    wait_out(kills);
  } else {
    listen();
  }
}

// A count that cannot be read costs at most a wrong cause, and is no reason to stop the tenant.
std::uint64_t OomWatch::count_kills() const try {
  return sandbox_.usage().oom_kills;
} catch (const sys::Error&) {
  return survived_;
}

void OomWatch::listen() {
  watch_.emplace(loop_, notifier_.fd(), [this] {
    // Not listened to meanwhile: on v2 it also fires for all reclaim at the limit.
    watch_.reset();
    wait_out(count_kills());
  });
}

void OomWatch::wait_out(std::uint64_t kills) {
  timer_.emplace(loop_, aftermath, [this, kills] {
    survived_ = kills;
    notifier_.silence();
    if (const std::uint64_t now = count_kills(); now > kills) {
      wait_out(now);
    } else {
      listen();
    }
  });
}

}  // namespace ranchshim::shim
