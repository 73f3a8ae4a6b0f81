// The kernel's notices of changes to nftables, by whoever makes them.
#pragma once

#include "sys/fd.h"

namespace ranchshim::netns {

class TableMonitor {
 public:
  TableMonitor();

  // Readable after any change.
  [[nodiscard]] int fd() const { return socket_.get(); }
  // Notices can be lost, so the caller looks for itself instead of reading them.
  void discard() const;

 private:
  sys::Fd socket_;
};

}  // namespace ranchshim::netns
