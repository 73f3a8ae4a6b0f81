#include "netns/kernel/conntrack_worker.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

namespace ranchshim::netns {
namespace {

// A failure is one packet: the message, a null, and the hint.
int work_on_flows(const ConntrackWorker::Work& work, const sys::Channel& launcher, pid_t launcher_pid) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != launcher_pid) {
    return 1;
  }
  try {
    sys::close_other_fds({launcher.fd()});
    work(NetfilterSocket());
    return 0;
  } catch (const sys::Error& error) {
    const std::string report = std::string(error.what()) + '\0' + error.hint();
    ::send(launcher.fd(), report.data(), report.size(), MSG_NOSIGNAL);
    return 1;
  }
}

}  // namespace

ConntrackWorker::ConntrackWorker(const Work& work) : ConntrackWorker(work, sys::Channel::pair()) {}

ConntrackWorker::ConntrackWorker(const Work& work, std::pair<sys::Channel, sys::Channel> ends)
    : channel_(std::move(ends.first)), child_(sys::Child::unseen([&, launcher_pid = ::getpid()] {
        return work_on_flows(work, ends.second, launcher_pid);
      })) {}

std::optional<sys::Error> ConntrackWorker::result() const {
  try {
    const auto report = channel_.receive();
    if (!report) {
      return std::nullopt;
    }
    const std::size_t end = report->data.find('\0');
    return sys::Error(report->data.substr(0, end), report->data.substr(end + 1));
  } catch (const sys::Error& error) {
    return error;
  }
}

void ConntrackWorker::wait() const noexcept {
  pollfd hang_up{channel_.fd(), 0, 0};
  TEMP_FAILURE_RETRY(::poll(&hang_up, 1, -1));
}

}  // namespace ranchshim::netns
