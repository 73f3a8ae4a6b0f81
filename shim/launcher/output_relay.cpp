#include "shim/launcher/output_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/text.h"
#include "tenants/config/concealment.h"

namespace ranchshim::shim {
namespace {

// A pipe's capacity, so that no write of the workload's is passed on in two.
constexpr std::size_t relay_block_size = std::size_t{64} << 10U;
constexpr std::size_t verdict_size = 4096;

// One field on each line, after a letter so that none is empty. The file always has the same size.
void store_verdict(int file, const std::optional<tenants::LogVerdict>& verdict) {
  std::string text = verdict ? fmt::format("w{}\np{}\nr{}\nl{}\n", static_cast<int>(verdict->weight),
                                           verdict->problem, verdict->remedy, verdict->line)
                             : "";
  text.resize(verdict_size, '\n');
  static_cast<void>(::pwrite(file, text.data(), text.size(), 0) < 0);
}

std::optional<tenants::LogVerdict> load_verdict(int file) {
  std::string text(verdict_size, '\n');
  const auto fields = ::pread(file, text.data(), text.size(), 0) > 0 ? sys::split(text, "\n")
                                                                     : std::vector<std::string_view>{};
  if (fields.size() != 4) {
    return std::nullopt;
  }
  return tenants::LogVerdict{
      .line = std::string(fields[3].substr(1)),
      .weight = static_cast<tenants::LogWeight>(sys::parse_number<int>(fields[0].substr(1)).value_or(0)),
      .problem = std::string(fields[1].substr(1)),
      .remedy = std::string(fields[2].substr(1))};
}

// False once the reader has gone. After any other error, as on a full disk, the workload would have gone on.
bool pass_on(int target, std::string_view bytes) {
  while (!bytes.empty()) {
    if (const ssize_t count = ::write(target, bytes.data(), bytes.size()); count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{target, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno != EPIPE;
    }
  }
  return true;
}

// It ends when the pipe is empty and the launcher has hung up, by choice or by dying.
int copy_output(int source, int target, int verdict, int launcher, const tenants::Environment& secrets) {
  ::prctl(PR_SET_NAME, "ranchshim-out");
  // Ctrl-Z must not stop us. The signals that the launcher has blocked stay blocked.
  ::setsid();
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  sys::close_other_fds({source, verdict, launcher});
  tenants::LogScanner scanner([&](std::string_view line) { return tenants::conceal_values(line, secrets); });
  std::optional<tenants::LogVerdict> stored;
  std::string block(relay_block_size, '\0');
  bool is_wanted = true;
  while (true) {
    std::array<pollfd, 2> watched{{{source, POLLIN, 0}, {launcher, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), is_wanted ? -1 : 0);
    const ssize_t size = ::read(source, block.data(), block.size());
    if (size == 0 || (size < 0 && !is_wanted)) {
      return 0;
    }
    is_wanted = watched[1].revents == 0;
    const std::string_view bytes(block.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    scanner.read(bytes);
    if (auto now = scanner.verdict(); now != stored) {
      stored = std::move(now);
      store_verdict(verdict, stored);
    }
    if (!pass_on(target, bytes)) {
      return 0;
    }
  }
}

// A directory is for init to refuse.
std::optional<std::pair<dev_t, ino_t>> file_to_relay(int fd) {
  struct stat status {};
  sys::check(::fstat(fd, &status), "inspect the launcher's output");
  if (::isatty(fd) == 1 || S_ISDIR(status.st_mode)) {
    return std::nullopt;
  }
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

OutputRelay::OutputRelay(sys::Loop& loop, const tenants::Environment& secrets)
    : loop_(loop), secrets_(secrets) {
  const auto out = file_to_relay(STDOUT_FILENO);
  const auto err = file_to_relay(STDERR_FILENO);
  if (out && out == err) {
    inputs_.fill(add_stream(STDERR_FILENO, "its output"));
  } else {
    inputs_ = {out ? add_stream(STDOUT_FILENO, "its stdout") : -1,
               err ? add_stream(STDERR_FILENO, "its stderr") : -1};
  }
}

int OutputRelay::add_stream(int target, std::string_view name) {
  Stream& stream = streams_.emplace_back();
  stream.target = target;
  stream.name = name;
  std::array<int, 2> pipe{};
  sys::check(::pipe2(pipe.data(), O_CLOEXEC), "open a pipe");
  stream.read_end = sys::Fd(pipe[0]);
  stream.write_end = sys::Fd(pipe[1]);
  sys::check(::fcntl(pipe[0], F_SETFL, O_NONBLOCK), "set up a pipe");
  // A workload that drops root may still open /dev/stdout.
  sys::check(::fchmod(pipe[1], 0622), "set up a pipe");
  stream.verdict = sys::make_memory_file("verdict");
  start_copier(stream);
  return pipe[1];
}

void OutputRelay::start_copier(Stream& stream) {
  auto ends = sys::Channel::pair();
  stream.copier.emplace(sys::Child::unseen([&] {
    return copy_output(stream.read_end.get(), stream.target, stream.verdict.get(), ends.second.fd(),
                       secrets_);
  }));
  stream.control = std::move(ends.first);
  stream.watch.emplace(loop_, stream.control->fd(), [this, &stream] {
    if (stream.control->is_readable()) {
      on_copier_ended(stream);
    }
  });
}

void OutputRelay::on_copier_ended(Stream& stream) {
  stream.watch.reset();
  const bool was_killed = stream.copier->wait().signal != 0;
  stream.copier.reset();
  try {
    if (was_killed && !on_drained_) {
      start_copier(stream);
      return;
    }
  } catch (const sys::Error& error) {
    log::warn(error);
  }
  // The workload now gets the SIGPIPE that it would have got from the reader.
  if (!on_drained_) {
    stream.read_end.reset();
  }
  report_if_drained();
}

std::vector<tenants::SourcedVerdict> OutputRelay::verdicts() const {
  std::vector<tenants::SourcedVerdict> found;
  for (const Stream& stream : streams_) {
    if (auto verdict = load_verdict(stream.verdict.get())) {
      found.push_back({std::string(stream.name), std::move(*verdict)});
    }
  }
  return found;
}

void OutputRelay::drain(sys::Callback on_drained) {
  on_drained_ = std::move(on_drained);
  for (const Stream& stream : streams_) {
    ::shutdown(stream.control->fd(), SHUT_WR);
  }
  report_if_drained();
}

void OutputRelay::resume() {
  on_drained_ = {};
  report_.reset();
  for (Stream& stream : streams_) {
    store_verdict(stream.verdict.get(), std::nullopt);
    if (stream.read_end) {
      start_copier(stream);
    }
  }
}

bool OutputRelay::abandon() {
  bool was_copying = false;
  for (const Stream& stream : streams_) {
    if (on_drained_ && stream.copier) {
      stream.copier->signal(SIGKILL);
      was_copying = true;
    }
  }
  return was_copying;
}

void OutputRelay::report_if_drained() {
  if (on_drained_ &&
      std::ranges::none_of(streams_, [](const Stream& each) { return each.copier.has_value(); })) {
    report_.emplace(loop_, sys::Duration{}, on_drained_);
  }
}

}  // namespace ranchshim::shim
