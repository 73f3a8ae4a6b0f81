#include "shim/runtime/worker_process.h"

#include <sys/prctl.h>

#include "shim/runtime/messages.h"

namespace ranchshim::shim {
namespace {

int work_and_report(const sys::Channel& launcher, const WorkerProcess::Work& work) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_NAME, "ranchshim-work");
  sys::close_other_fds({launcher.fd()});
  while (const auto order = receive(launcher)) {
    try {
      send(launcher, message::Result{work(order->fds)});
    } catch (const std::exception& error) {
      send(launcher, message::Failed::from(error));
    }
  }
  return 0;
}

}  // namespace

WorkerProcess::WorkerProcess(sys::Loop& loop, const Work& work)
    : WorkerProcess(loop, work, sys::Channel::pair()) {}

WorkerProcess::WorkerProcess(sys::Loop& loop, const Work& work, std::pair<sys::Channel, sys::Channel> ends)
    : loop_(loop),
      channel_(std::move(ends.first)),
      child_(sys::Child::unseen([&] { return work_and_report(ends.second, work); })) {}

void WorkerProcess::run(std::span<const int> fds, Completion on_done) {
  is_busy_ = true;
  send(channel_, message::Proceed{}, fds);
  watch_.emplace(loop_, channel_.fd(), [this, on_done = std::move(on_done)] {
    if (!channel_.is_readable()) {
      return;
    }
    watch_.reset();
    const auto reply = receive(channel_);
    is_busy_ = !reply;
    if (const auto* result = reply ? std::get_if<message::Result>(&reply->message) : nullptr) {
      on_done(result->text, std::nullopt);
    } else if (const auto* failed = reply ? std::get_if<message::Failed>(&reply->message) : nullptr) {
      on_done({}, sys::Error(failed->text, failed->hint, failed->code));
    } else {
      on_done({}, sys::Error("a helper process of the launcher was killed", "", ECHILD));
    }
  });
}

}  // namespace ranchshim::shim
