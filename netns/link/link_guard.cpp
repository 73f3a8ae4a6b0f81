#include "netns/link/link_guard.h"

#include <unistd.h>

#include "netns/kernel/routing.h"

namespace ranchshim::netns {
namespace {

int stand_guard(int owner, const std::string& link, const sys::Channel& launcher) {
  try {
    // A kill of the launcher's process group must not reach us.
    ::setsid();
    sys::close_other_fds({owner, launcher.fd()});
    static_cast<void>(launcher.receive());
    Routing().bring_down(link);
    return 0;
  } catch (const sys::Error&) {
    return 1;  // the link has gone already
  }
}

}  // namespace

LinkGuard::LinkGuard(const NetfilterSocket& owner, const std::string& link)
    : LinkGuard(owner, link, sys::Channel::pair()) {}

LinkGuard::LinkGuard(const NetfilterSocket& owner, const std::string& link,
                     std::pair<sys::Channel, sys::Channel> ends)
    : lifeline_(std::move(ends.first)),
      child_(sys::Child::unseen([&] { return stand_guard(owner.fd(), link, ends.second); })) {}

}  // namespace ranchshim::netns
