#include "cgroups/oom_notifier.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

namespace ranchshim::cgroups {

sys::Fd open_oom_event(const sys::Dir& cgroup) {
  sys::Fd event(sys::check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd"));
  try {
    const sys::Fd control = cgroup.open_file("memory.oom_control", O_RDONLY);
    cgroup.write("cgroup.event_control", fmt::format("{} {}", event.get(), control.get()));
  } catch (const sys::Error& error) {
    // Real-time kernels have no such events. Kills are still counted there.
    if (error.code() != EOPNOTSUPP && error.code() != ENOENT) {
      throw;
    }
  }
  return event;
}

OomNotifier::OomNotifier(const Claim* memory)
    : notifier_(sys::check(::epoll_create1(EPOLL_CLOEXEC), "create an epoll set")) {
  if (memory == nullptr) {
    return;
  }
  // The set makes the two alike: v2's file is always readable, and tells of a change by POLLPRI.
  const bool unified = memory->hierarchy().unified;
  source_ = unified ? memory->dir().open_file("memory.events", O_RDONLY) : open_oom_event(memory->dir());
  epoll_event event{(unified ? EPOLLPRI : EPOLLIN) | EPOLLET, {}};
  sys::check(::epoll_ctl(notifier_.get(), EPOLL_CTL_ADD, source_.get(), &event), "watch for OOM kills");
  silence();
}

void OomNotifier::silence() const {
  epoll_event event{};
  ::epoll_wait(notifier_.get(), &event, 1, 0);
}

}  // namespace ranchshim::cgroups
