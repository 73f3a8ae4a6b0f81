#include "shim/launcher/version_query.h"

#include <fcntl.h>
#include <unistd.h>

#include <sys/sendfile.h>
#include "shim/runtime/log.h"
#include "sys/files.h"

namespace ranchshim::shim {
namespace {

// Whoever asked for a restart is waiting, and the program is in the page cache.
constexpr sys::Duration longest_query_in_place = std::chrono::seconds(15);

// Through a descriptor of the file itself, the tenant could write to the node's program.
sys::Fd copy_to_memory(const sys::Path& program) {
  const sys::Fd source = sys::open_file(program, O_RDONLY);
  const sys::Fd copy = sys::make_memory_file("program");
  while (sys::check(::sendfile(copy.get(), source.get(), nullptr, 1 << 30), "read {}", program) > 0) {
  }
  return sys::open_file(fmt::format("/proc/self/fd/{}", copy.get()), O_RDONLY);
}

}  // namespace

VersionQuery::VersionQuery(sys::Loop& loop, const SandboxResources& held, const tenants::RunSpec& spec,
                           Completion on_done)
    : on_done_(std::move(on_done)),
      output_(sys::make_memory_file("version")),
      sandbox_(std::in_place, loop, held, spec, OutputFds{output_.get(), output_.get()},
               Sandbox::Listener{[] {}, [this] { sandbox_->kill(); }}),
      deadline_(loop, spec.health.start_timeout, [this] { sandbox_->kill(); }) {}

VersionQuery::VersionQuery(sys::Loop& loop, const Sandbox& running, const tenants::RunSpec& spec,
                           const std::optional<sys::Path>& replacement, Completion on_done)
    : on_done_(std::move(on_done)),
      output_(sys::make_memory_file("version")),
      deadline_(loop, std::min(spec.health.start_timeout, longest_query_in_place), [this] {
        send(*session_, message::Signal{SIGKILL});
        finish();
      }) {
  auto [ours, inits] = sys::Channel::pair();
  std::vector<std::string> command = spec.workload.command;
  if (replacement) {
    command.front() = "/proc/self/fd/0";
  }
  const sys::Fd input = replacement ? copy_to_memory(*replacement) : sys::open_file("/dev/null", O_RDONLY);
  running.exec(message::RunCheck{command}, std::array{input.get(), output_.get(), output_.get()}, inits);
  session_ = std::move(ours);
  session_watch_.emplace(loop, session_->fd(), [this] {
    if (session_->is_readable()) {
      finish();
    }
  });
}

void VersionQuery::take(const sys::Reaped& child) {
  if (!sandbox_ || child.pid != sandbox_->pid()) {
    return;
  }
  try {
    static_cast<void>(sandbox_->conclude(child.status));
  } catch (const sys::Error& error) {
    // Whatever is wrong with the sandbox, the run itself will say.
    log::debug("cannot ask for the version: {}", error.what());
  }
  sandbox_.reset();
  finish();
}

void VersionQuery::finish() {
  session_watch_.reset();
  std::string text(4096, '\0');
  text.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::pread(output_.get(), text.data(), text.size(), 0), 0)));
  // From a copy, since it may destroy this query.
  const Completion on_done = std::move(on_done_);
  on_done(tenants::parse_version_output(text));
}

}  // namespace ranchshim::shim
