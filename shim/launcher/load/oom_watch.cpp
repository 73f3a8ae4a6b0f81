#include "shim/launcher/load/oom_watch.h"

namespace ranchshim::shim {
namespace {

// Time for a parent to notice its child's death and give up.
constexpr std::chrono::seconds aftermath{3};

}  // namespace

OomWatch::OomWatch(sys::Loop& loop, const Sandbox& sandbox)
    : loop_(loop), sandbox_(sandbox), notifier_(sandbox.oom_notifier()) {
  // The workload has a head start, and a bell knows nothing of what came before it.
  if (const std::uint64_t kills = sandbox_.usage().oom_kills; kills > 0) {
    wait_out(kills);
  } else {
    listen();
  }
}

void OomWatch::listen() {
  watch_.emplace(loop_, notifier_.fd(), [this] {
    // Deaf meanwhile: on v2 the bell also rings for all reclaim at the limit.
    watch_.reset();
    wait_out(sandbox_.usage().oom_kills);
  });
}

void OomWatch::wait_out(std::uint64_t kills) {
  timer_.emplace(loop_, aftermath, [this, kills] {
    survived_ = kills;
    notifier_.silence();
    if (const std::uint64_t now = sandbox_.usage().oom_kills; now > kills) {
      wait_out(now);
    } else {
      listen();
    }
  });
}

}  // namespace ranchshim::shim
