#include "shim/supervisor/oom_watch.h"

namespace ranchshim::shim {
namespace {

// Time for a parent to notice its child's death and give up.
constexpr std::chrono::seconds aftermath{3};

}  // namespace

OomWatch::OomWatch(Loop& loop, const Instance& instance)
    : loop_(loop), instance_(instance), bell_(instance.oom_bell()) {
  // The workload has a head start, and a bell knows nothing of what came before it.
  if (const std::uint64_t kills = instance_.usage().oom_kills; kills > 0) {
    wait_out(kills);
  } else {
    listen();
  }
}

void OomWatch::listen() {
  watch_.emplace(loop_, bell_.fd(), [this] {
    // Deaf meanwhile: on v2 the bell also rings for all reclaim at the limit.
    watch_.reset();
    wait_out(instance_.usage().oom_kills);
  });
}

void OomWatch::wait_out(std::uint64_t kills) {
  timer_.emplace(loop_, aftermath, [this, kills] {
    survived_ = kills;
    bell_.silence();
    if (const std::uint64_t now = instance_.usage().oom_kills; now > kills) {
      wait_out(now);
    } else {
      listen();
    }
  });
}

}  // namespace ranchshim::shim
