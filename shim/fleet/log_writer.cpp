#include "shim/fleet/log_writer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "shim/fleet/log_files.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/process.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes between_warnings{10};

void detach(int output, const sys::Channel& writer_warnings) {
  ::prctl(PR_SET_NAME, "ranchshim-logs");
  // Ctrl-Z must not stop us. The signals that `up` has blocked stay blocked, so that a TERM for the whole
  // cgroup does not cost the tenant's last words.
  ::setsid();
  // A limit on the size of files is then an error like a full disk.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  log::divert([&writer_warnings](std::string_view line) { writer_warnings.send(line); });
  sys::close_other_fds({output, writer_warnings.fd()});
  const sys::Fd nothing = sys::open_file("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::dup2(nothing.get(), fd);
  }
}

}  // namespace

int run_log_writer(const DesiredTenant& tenant, sys::Bytes log_size, int output,
                   const sys::Channel& writer_warnings) {
  detach(output, writer_warnings);
  log::set_tenant(tenant.name);
  RotatingLog writer(tenant.data_dir, log_size);
  Clock::time_point quiet_until;
  std::string buffer(std::size_t{64} << 10U, '\0');
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(output, buffer.data(), buffer.size()));
    if (size <= 0) {
      return size == 0 ? tenants::exit_status::success : tenants::exit_status::failure;
    }
    try {
      writer.write({buffer.data(), static_cast<std::size_t>(size)});
    } catch (const sys::Error& error) {
      if (Clock::now() >= quiet_until) {
        quiet_until = Clock::now() + between_warnings;
        log::write(log::Level::warn, fmt::format("dropping its output: {}", error.what()),
                   error.hint().empty() ? "free or repair that volume; the log then goes on" : error.hint());
      }
    }
  }
}

}  // namespace ranchshim::shim
