#include "shim/fleet/launcher_request.h"

#include "sys/files.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

// It may first ask k3s for its version.
constexpr sys::Duration longest_answer = std::chrono::seconds(30);

}  // namespace

LauncherRequest::LauncherRequest(sys::Loop& loop, const DesiredTenant& tenant, Order::Kind kind,
                                 Completion on_done)
    : name_(tenant.name), on_done_(std::move(on_done)) {
  Outcome fallback{name_, Outcome::Action::needs_launcher};
  try {
    launcher_ = tenants::connect_to_launcher(name_);
    if (launcher_ && send(*launcher_, message::Reconfigure{kind, name_},
                          std::array{sys::make_memory_file("tenant", tenant.text).get()})) {
      watch_.emplace(loop, launcher_->fd(), [this] { read_answer(); });
    }
  } catch (const sys::Error& error) {
    fallback = Outcome::refusal(name_, error);
  }
  deadline_.emplace(loop, watch_ ? longest_answer : sys::Duration{}, [this, fallback] { finish(fallback); });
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
