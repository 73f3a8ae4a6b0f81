// The supervisor's states and restart decisions.
#include "shim/launcher/lifecycle.h"

#include <catch2/catch.hpp>

#include "tests/unit/scratch.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;
using tenants::Cause;
using tenants::Restart;
using tenants::State;
using Next = Lifecycle::Action;

tenants::Exit exit_with(int status, Cause cause = Cause::exited, bool was_unasked = false) {
  return {
      .status = status, .cause = cause, .detail = "", .remedy = "", .time = "", .was_unasked = was_unasked};
}

void start(Lifecycle& lifecycle) {
  lifecycle.on_launched();
  lifecycle.on_workload_started();
  lifecycle.on_run_state(State::ready);
}

Lifecycle running(Restart restart, bool restarts_after_exit_0 = false) {
  Lifecycle lifecycle({restart, restarts_after_exit_0, 5min}, 1);
  start(lifecycle);
  return lifecycle;
}

TEST_CASE("under systemd a tenant that has never been ready is systemd's to restart") {
  const bool was_ready = GENERATE(false, true);
  Lifecycle lifecycle({Restart::on_failure, false, 5min, true}, 1);
  lifecycle.on_launched();
  lifecycle.on_workload_started();
  if (was_ready) {
    lifecycle.on_run_state(State::ready);
  }
  const int status = GENERATE(1, 127, 143);
  CHECK(lifecycle.on_exit(exit_with(status), {}) == (was_ready || status != 1 ? Next::back_off : Next::exit));
}

TEST_CASE("a tenant is queued, then starting, then in the state of its run") {
  Lifecycle lifecycle({}, 1);
  CHECK(lifecycle.state() == State::queued);
  lifecycle.on_launched();
  CHECK(lifecycle.state() == State::starting);
  lifecycle.on_run_state(State::ready);
  CHECK(lifecycle.state() == State::ready);
}

TEST_CASE("the restart policy decides what follows an exit") {
  const auto [restart, exit, next] = GENERATE(table<Restart, tenants::Exit, Next>({
      {Restart::never, exit_with(1), Next::exit},
      {Restart::never, exit_with(124, Cause::unhealthy), Next::exit},
      {Restart::on_failure, exit_with(0), Next::exit},
      {Restart::on_failure, exit_with(1), Next::back_off},
      {Restart::on_failure, exit_with(137, Cause::oom), Next::back_off},
      {Restart::on_failure, exit_with(0, Cause::exited, true), Next::back_off},
      {Restart::always, exit_with(0), Next::back_off},
  }));
  Lifecycle lifecycle = running(restart);
  CHECK(lifecycle.on_exit(exit, 1s) == next);
  CHECK(lifecycle.ending().status == exit.status);
  CHECK_FALSE(lifecycle.ending().was_asked_for);
}

TEST_CASE("under systemd the launcher restarts only the failure that systemd would take for a success") {
  CHECK(running(Restart::never, true).on_exit(exit_with(0, Cause::exited, true), 1s) == Next::back_off);
  CHECK(running(Restart::never, true).on_exit(exit_with(1, Cause::exited, true), 1s) == Next::exit);
}

TEST_CASE("a workload that never started is not tried again") {
  Lifecycle lifecycle({Restart::always, false, 5min}, 1);
  lifecycle.on_launched();
  CHECK(lifecycle.on_exit(exit_with(127), 0s) == Next::exit);
}

TEST_CASE("after the first start a launch that is refused is tried again, but a workload's 125 is its own") {
  Lifecycle lifecycle = running(Restart::never);
  lifecycle.on_hold_request("acme");
  lifecycle.on_exit(exit_with(143, Cause::stopped), 1h);
  lifecycle.on_hold_over();
  CHECK(lifecycle.on_exit(exit_with(125), 0s) == Next::back_off);
  CHECK(running(Restart::never).on_exit(exit_with(125), 1s) == Next::exit);
}

TEST_CASE("a restart that was asked for follows whatever the policy, even if the workload then fails") {
  Lifecycle lifecycle = running(Restart::never);
  CHECK(lifecycle.on_restart_request("acme") == Next::stop_run);
  CHECK(lifecycle.on_exit(exit_with(1), 1h) == Next::queue);
  start(lifecycle);
  CHECK(lifecycle.on_exit(exit_with(1), 1h) == Next::exit);
}

TEST_CASE("a stop takes the place of a new launcher, and a held tenant takes no restart") {
  Lifecycle lifecycle = running(Restart::always);
  CHECK(lifecycle.on_relaunch_request("acme") == Next::stop_run);
  CHECK(lifecycle.ending().wants_new_launcher);
  lifecycle.on_stop_request(0);
  CHECK_FALSE(lifecycle.ending().wants_new_launcher);

  Lifecycle held = running(Restart::always);
  held.on_hold_request("acme");
  CHECK_THROWS_AS(held.on_restart_request("acme"), sys::Error);
}

TEST_CASE("only short runs in place, three in a row, cost the pods their sandbox") {
  Lifecycle lifecycle = running(Restart::on_failure);
  const auto crash_in_place_after = [&](sys::Duration ready_for) {
    lifecycle.on_launched(true);
    lifecycle.on_workload_started();
    lifecycle.on_exit(exit_with(1), ready_for);
    return lifecycle.may_keep_pods();
  };
  for (const sys::Duration ready_for : {1s, 1s, 90s, 1s, 1s}) {
    CHECK(crash_in_place_after(ready_for));
  }
  CHECK_FALSE(crash_in_place_after(1s));
}

TEST_CASE("crashes lead through growing pauses back to the queue, and into a crash loop") {
  Lifecycle lifecycle = running(Restart::on_failure);
  for (const sys::Duration longest : {1s, 2s, 4s}) {
    REQUIRE(lifecycle.on_exit(exit_with(1), 1s) == Next::back_off);
    CHECK(lifecycle.state() == State::backoff);
    CHECK((longest / 2 <= lifecycle.pause() && lifecycle.pause() <= longest));
    CHECK(lifecycle.in_crash_loop(0s) == (longest > 1s));
    REQUIRE(lifecycle.on_pause_over() == Next::queue);
    CHECK(lifecycle.state() == State::queued);
    start(lifecycle);
  }
}

TEST_CASE("a stop wins over the restart policy, even where the workload has just failed") {
  Lifecycle lifecycle = running(Restart::always);
  CHECK(lifecycle.on_stop_request(143) == Next::stop_run);
  CHECK(lifecycle.on_stop_request(143) == Next::stop_run);
  CHECK(lifecycle.on_exit(exit_with(1), 1s) == Next::exit);
  CHECK(lifecycle.ending().status == 1);
  CHECK(lifecycle.ending().was_asked_for);
}

TEST_CASE("a stop between two runs ends the launcher at once, and only once") {
  Lifecycle lifecycle = running(Restart::always);
  lifecycle.on_exit(exit_with(1), 1s);
  CHECK(lifecycle.on_stop_request(143) == Next::exit);
  CHECK(lifecycle.on_stop_request(130) == Next::none);
  CHECK(lifecycle.ending().status == 143);
}

TEST_CASE("a hold stops the run, and the tenant starts again after it whatever its policy") {
  Lifecycle lifecycle = running(Restart::never);
  CHECK(lifecycle.on_hold_request("acme") == Next::stop_run);
  CHECK_THAT(test::error_of([&] { return lifecycle.on_hold_request("acme"); }),
             Catch::Contains("already held"));
  CHECK(lifecycle.on_exit(exit_with(143, Cause::stopped), 1h) == Next::grant_hold);
  CHECK(lifecycle.state() == State::queued);
  CHECK(lifecycle.on_hold_over() == Next::queue);
}

TEST_CASE("a hold is granted at once in a pause, and one that is given up early leaves the run to end") {
  Lifecycle lifecycle = running(Restart::always);
  lifecycle.on_hold_request("acme");
  CHECK(lifecycle.on_hold_over() == Next::none);
  CHECK(lifecycle.on_exit(exit_with(143, Cause::stopped), 1h) == Next::queue);
  start(lifecycle);
  lifecycle.on_exit(exit_with(1), 1s);
  CHECK(lifecycle.on_hold_request("acme") == Next::grant_hold);
}

TEST_CASE("a tenant that is stopping is neither held nor started again") {
  Lifecycle lifecycle = running(Restart::always);
  lifecycle.on_hold_request("acme");
  lifecycle.on_stop_request(143);
  CHECK(lifecycle.on_exit(exit_with(143, Cause::stopped), 1h) == Next::exit);
  CHECK(lifecycle.on_hold_over() == Next::none);
  CHECK_THAT(test::error_of([&] { return lifecycle.on_hold_request("acme"); }),
             Catch::Contains("is stopping"));
}

}  // namespace
}  // namespace ranchshim::shim
