#include "shim/errand.h"

#include <sys/prctl.h>

#include "shim/messages.h"

namespace ranchshim::shim {
namespace {

int work_and_report(const sys::Channel& launcher, int kept_fd, const std::function<std::string()>& work) {
  try {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    sys::close_other_fds({launcher.fd(), kept_fd});
    // Readable means closed: the launcher died before we could ask to die with it.
    return launcher.is_readable() || !send(launcher, message::Result{work()}) ? 1 : 0;
  } catch (const std::exception& error) {
    send(launcher, message::Failed::from(error));
    return 1;
  }
}

}  // namespace

Errand::Errand(Loop& loop, int kept_fd, const std::function<std::string()>& work, Completion on_done)
    : Errand(loop, kept_fd, work, std::move(on_done), sys::Channel::pair()) {}

Errand::Errand(Loop& loop, int kept_fd, const std::function<std::string()>& work, Completion on_done,
               std::pair<sys::Channel, sys::Channel> ends)
    : channel_(std::move(ends.first)),
      child_(sys::Child::unseen([&] { return work_and_report(ends.second, kept_fd, work); })) {
  watch_.emplace(loop, channel_.fd(), [this, on_done = std::move(on_done)] {
    if (!channel_.is_readable()) {
      return;
    }
    watch_.reset();
    const auto reply = receive(channel_);
    if (const auto* result = reply ? std::get_if<message::Result>(&reply->message) : nullptr) {
      on_done(result->text, std::nullopt);
    } else if (const auto* failed = reply ? std::get_if<message::Failed>(&reply->message) : nullptr) {
      on_done({}, sys::Error(failed->text, failed->hint, failed->code));
    } else {
      on_done({}, sys::Error("a helper process of the launcher was killed"));
    }
  });
}

}  // namespace ranchshim::shim
