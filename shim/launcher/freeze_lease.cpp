#include "shim/launcher/freeze_lease.h"

#include <sys/socket.h>
#include "shim/launcher/control.h"
#include "shim/runtime/log.h"
#include "shim/runtime/messages.h"

namespace ranchshim::shim {
namespace {

// Kubernetes' own leader election gives up after 10 s.
constexpr sys::Duration longest_freeze = std::chrono::seconds(8);

}  // namespace

FreezeLease::FreezeLease(sys::Loop& loop, const cgroups::Tree& tree, sys::Channel& caller,
                         sys::Callback on_over)
    : loop_(loop), tree_(tree), on_over_(std::move(on_over)), deadline_(loop, longest_freeze, [this] {
        log::write(log::Level::warn, fmt::format("a backup has kept it paused for {}: going on",
                                                 sys::to_string(longest_freeze)));
        end();
      }) {
  static_cast<void>(tree_.is_frozen());  // it throws where there is no freezer
  caller_ = std::move(caller);
  watch_.emplace(loop, caller_->fd(), [this] {
    if (caller_->is_readable()) {
      end();
    }
  });
  next_look_.emplace(loop, sys::Duration{}, [this] { grant_once_frozen(); });
}

FreezeLease::~FreezeLease() {
  // First, so that the backup never trusts a copy of files that were written meanwhile. A child of ours may
  // still hold the descriptor.
  watch_.reset();
  ::shutdown(caller_->fd(), SHUT_RDWR);
  try {
    tree_.set_frozen(false);
  } catch (const sys::Error& error) {
    log::warn(error);
  }
  log::info("paused for {} for a backup",
            sys::to_string(std::chrono::ceil<sys::Duration>(std::chrono::steady_clock::now() - since_)));
}

void FreezeLease::end() {
  // From a copy, since it destroys this lease.
  const sys::Callback on_over = on_over_;
  on_over();
}

void FreezeLease::grant_once_frozen() try {
  // Each time, since v1 can miss a process that was forking.
  tree_.set_frozen(true);
  if (tree_.is_frozen()) {
    send(*caller_, message::Held{});
  } else {
    next_look_.emplace(loop_, sys::Duration(2), [this] { grant_once_frozen(); });
  }
} catch (const sys::Error& error) {
  // That fails the backup, and not the tenant.
  answer(*caller_, message::Failed::from(error));
  end();
}

}  // namespace ranchshim::shim
