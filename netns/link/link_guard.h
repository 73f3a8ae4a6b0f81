// A killed launcher's table ends with its socket, some milliseconds before its tenant does. This process
// keeps the socket, and so the rules, until it has taken the link down.
#pragma once

#include <string>

#include "netns/kernel/netfilter.h"
#include "sys/channel.h"
#include "sys/process.h"

namespace ranchshim::netns {

class LinkGuard {
 public:
  LinkGuard(const NetfilterSocket& owner, const std::string& link);

 private:
  LinkGuard(const NetfilterSocket& owner, const std::string& link,
            std::pair<sys::Channel, sys::Channel> ends);

  sys::Channel lifeline_;
  sys::Child child_;
};

}  // namespace ranchshim::netns
