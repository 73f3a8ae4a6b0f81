#include "shim/launcher/hold_lease.h"

#include "shim/runtime/log.h"
#include "shim/runtime/messages.h"

namespace ranchshim::shim {

HoldLease::HoldLease(sys::Loop& loop, sys::Channel caller, sys::Duration longest_silence,
                     sys::Callback on_over)
    : loop_(loop),
      caller_(std::move(caller)),
      longest_silence_(longest_silence),
      on_over_(std::move(on_over)),
      watch_(loop, caller_.fd(), [this] {
        if (caller_.is_readable()) {
          caller_.receive() ? renew() : end();
        }
      }) {}

void HoldLease::grant() {
  is_granted_ = true;
  send(caller_, message::Held{});
  renew();
}

void HoldLease::renew() {
  deadline_.emplace(loop_, longest_silence_, [this] {
    log::write(log::Level::warn, fmt::format("the backup has made no progress for {}: starting again",
                                             sys::to_string(longest_silence_)));
    end();
  });
}

void HoldLease::end() {
  // From a copy, since it may destroy this lease.
  const sys::Callback on_over = std::move(on_over_);
  on_over();
}

}  // namespace ranchshim::shim
