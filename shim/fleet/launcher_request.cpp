#include "shim/fleet/launcher_request.h"

#include "sys/files.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

// It may first ask k3s for its version.
constexpr sys::Duration longest_answer = std::chrono::seconds(30);
// A launcher makes its socket again within that time, should it be deleted.
constexpr sys::Duration longest_connect = std::chrono::seconds(10);

}  // namespace

LauncherRequest::LauncherRequest(sys::Loop& loop, const DesiredTenant& tenant, Order::Kind kind,
                                 std::function<bool()> has_launcher, Completion on_done)
    : loop_(loop),
      name_(tenant.name),
      text_(tenant.text),
      kind_(kind),
      has_launcher_(std::move(has_launcher)),
      on_done_(std::move(on_done)) {
  next_try_.emplace(loop_, sys::Duration{}, [this] { ask(); });
  deadline_.emplace(loop_, longest_connect, [this] { give_up(); });
}

void LauncherRequest::ask() {
  if (!has_launcher_()) {
    finish({name_, Outcome::Action::needs_launcher});
    return;
  }
  try {
    launcher_ = tenants::connect_to_launcher(name_);
    if (launcher_ && send(*launcher_, message::Reconfigure{kind_, name_},
                          std::array{sys::make_memory_file("tenant", text_).get()})) {
      watch_.emplace(loop_, launcher_->fd(), [this] { read_answer(); });
      deadline_.emplace(loop_, longest_answer, [this] { give_up(); });
    } else {
      next_try_.emplace(loop_, std::chrono::milliseconds(200), [this] { ask(); });
    }
  } catch (const sys::Error& error) {
    finish(Outcome::refusal(name_, error));
  }
}

// To replace the launcher would end the pods.
void LauncherRequest::give_up() {
  finish(
      kind_ == Order::Kind::restart_fresh
          ? Outcome{name_, Outcome::Action::needs_launcher}
          : Outcome::refusal(name_, sys::Error("its launcher does not answer",
                                               fmt::format("try again; ranchshim restart {} --fresh replaces "
                                                           "the launcher, and restarts the pods too",
                                                           name_))));
}

void LauncherRequest::read_answer() {
  if (!launcher_->is_readable()) {
    return;
  }
  Outcome outcome{name_, Outcome::Action::needs_launcher};
  try {
    const auto reply = receive(*launcher_);
    if (const auto* result = reply ? std::get_if<message::Result>(&reply->message) : nullptr) {
      outcome = decode_outcomes(result->text).at(0);
    } else if (const auto* failed = reply ? std::get_if<message::Failed>(&reply->message) : nullptr;
               failed != nullptr && !failed->is_from_older_release()) {
      outcome = Outcome::refusal(name_, failed->error());
    }
  } catch (const std::exception& error) {
    outcome = Outcome::refusal(name_, sys::Error(error.what()));
  }
  finish(outcome);
}

void LauncherRequest::finish(const Outcome& outcome) {
  watch_.reset();
  // From a copy, since it may destroy this request.
  const Completion on_done = std::move(on_done_);
  on_done(outcome);
}

}  // namespace ranchshim::shim
