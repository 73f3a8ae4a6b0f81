#include "shim/up/scribe.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "shim/exit_status.h"
#include "shim/logs/files.h"
#include "shim/output/log.h"
#include "sys/files.h"
#include "sys/process.h"

namespace ranchshim::shim {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes between_complaints{10};

void detach(int output, const sys::Channel& complaints) {
  ::prctl(PR_SET_NAME, "ranchshim-logs");
  // Ctrl-Z must not stop us. The signals that `up` has blocked stay blocked, so that a TERM for the whole
  // cgroup does not cost the tenant's last words.
  ::setsid();
  // A limit on the size of files is then an error like a full disk.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  log::divert([&complaints](std::string_view line) { complaints.send(line); });
  sys::close_other_fds({output, complaints.fd()});
  const sys::Fd nothing = sys::open_file("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::dup2(nothing.get(), fd);
  }
}

}  // namespace

int run_scribe(const TenantSpec& tenant, sys::Bytes log_size, int output, const sys::Channel& complaints) {
  detach(output, complaints);
  log::set_tenant(tenant.name);
  LogWriter writer(tenant.data_dir, log_size);
  Clock::time_point quiet_until;
  std::string buffer(std::size_t{64} << 10U, '\0');
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(output, buffer.data(), buffer.size()));
    if (size <= 0) {
      return size == 0 ? exit_status::success : exit_status::failure;
    }
    try {
      writer.write({buffer.data(), static_cast<std::size_t>(size)});
    } catch (const sys::Error& error) {
      if (Clock::now() >= quiet_until) {
        quiet_until = Clock::now() + between_complaints;
        log::write(log::Level::warn, fmt::format("dropping its output: {}", error.what()),
                   error.hint().empty() ? "free or repair that volume; the log then goes on" : error.hint());
      }
    }
  }
}

}  // namespace ranchshim::shim
