#include "shim/runtime/backoff.h"

#include <algorithm>

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t most_doublings = 30;
// A run that was ready for this long starts the count anew.
constexpr sys::Duration sound_run = 10min;
constexpr std::uint32_t short_runs_in_a_loop = 2;
constexpr sys::Duration least_proof_of_recovery = 1min;

}  // namespace

sys::Duration Backoff::after_run(sys::Duration was_ready_for) {
  const bool was_short = was_ready_for < sound_run;
  short_runs_ = was_short ? short_runs_ + 1 : 0;
  longest_short_run_ = was_short ? std::max(longest_short_run_, was_ready_for) : 0ms;
  const std::uint32_t doublings = std::clamp(short_runs_, 1U, most_doublings) - 1;
  const sys::Duration pause = std::min(first_ * (std::int64_t{1} << doublings), longest_);
  // Tenants that died together must not come back together.
  return sys::Duration(std::uniform_int_distribution(pause.count() / 2, pause.count())(random_));
}

void Backoff::after_hold(sys::Duration was_ready_for) {
  if (!in_crash_loop(was_ready_for)) {
    reset();
  }
}

void Backoff::reset() {
  short_runs_ = 0;
  longest_short_run_ = 0ms;
}

bool Backoff::in_crash_loop(sys::Duration ready_for) const {
  // A tenant that dies every three minutes has not recovered by living for two.
  return short_runs_ >= short_runs_in_a_loop &&
         ready_for < std::clamp(2 * longest_short_run_, least_proof_of_recovery, sound_run);
}

}  // namespace ranchshim::shim
