// A short-lived process that removes tracked flows. The kernel walks the whole machine's table for that,
// which can take seconds, and the launcher's loop must not wait.
#pragma once

#include <functional>
#include <optional>

#include "netns/kernel/netfilter.h"
#include "sys/channel.h"
#include "sys/error.h"
#include "sys/process.h"

namespace ranchshim::netns {

// The process ends with this object, or with the launcher.
class ConntrackWorker {
 public:
  using Work = std::function<void(const NetfilterSocket&)>;

  // `work` runs in the process, which has none of the launcher's descriptors.
  explicit ConntrackWorker(const Work& work);

  // Readable once the work is over.
  [[nodiscard]] int fd() const { return channel_.fd(); }
  // Waits for that, and says why the work failed, if it did.
  [[nodiscard]] std::optional<sys::Error> result() const;
  // Waits for the process to end. Any copy of the launcher may call it.
  void wait() const noexcept;

 private:
  ConntrackWorker(const Work& work, std::pair<sys::Channel, sys::Channel> ends);

  sys::Channel channel_;
  sys::Child child_;
};

}  // namespace ranchshim::netns
