#include "shim/launcher/health/probe.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "shim/launcher/health/request.h"
#include "sys/file_rights.h"
#include "sys/files.h"
#include "sys/openssl.h"

namespace ranchshim::shim {
namespace {

// The check's files are the tenant's, and so are the symlinks on the way to them. Gives who may read them.
sys::FileUser move_in(pid_t init, const tenants::Check& check) {
  const sys::FileUser tenant_root = sys::FileUser::of_process(init);
  if (check.ca_file || check.cert_file) {
    sys::check(::chdir(fmt::format("/proc/{}/root", init).c_str()), "enter the tenant's root");
    sys::check(::chroot("."), "enter the tenant's root");
  }
  return tenant_root;
}

using ProbeOutcome = ProbeResult::Outcome;

ProbeResult result_of(const std::string& reason, int code) {
  constexpr std::array our_troubles{EMFILE, ENFILE, ENOMEM, ENOBUFS, ECHILD};
  return {std::ranges::count(our_troubles, code) > 0 ? ProbeOutcome::not_made : ProbeOutcome::failed, reason};
}

}  // namespace

Probe::Probe(sys::Loop& loop, const Sandbox& sandbox, const tenants::Check& check, sys::Duration timeout,
             std::optional<WorkerProcess>& requester, Completion on_done)
    : requester_(requester), on_done_(std::move(on_done)) {
  try {
    if (check.kind == tenants::Check::Kind::command) {
      start_command(loop, sandbox, check);
    } else {
      start_request(loop, sandbox, check);
    }
    deadline_.emplace(loop, timeout, [this, timeout] {
      finish({ProbeOutcome::failed, fmt::format("no answer in {}", sys::to_string(timeout))});
    });
  } catch (const sys::Error& error) {
    deadline_.emplace(loop, sys::Duration{}, [this, reason = std::string(error.what())] {
      finish({ProbeOutcome::not_made, reason});
    });
  }
}

Probe::~Probe() {
  abandon_request();
  try {
    if (session_) {
      send(*session_, message::Signal{SIGKILL});
    }
  } catch (const sys::Error&) {
    // Init then sees the session close, and hangs the command up.
    return;
  }
}

void Probe::start_request(sys::Loop& loop, const Sandbox& sandbox, const tenants::Check& check) {
  const sys::Fd socket =
      sandbox.network().open_socket(check.peer.address.is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM);
  if (!requester_) {
    if (check.kind != tenants::Check::Kind::tcp) {
      sys::load_openssl();
    }
    requester_.emplace(
        loop, [&, tenant_root = std::optional<sys::FileUser>()](std::span<const sys::Fd> sockets) mutable {
          if (!tenant_root) {
            tenant_root = move_in(sandbox.pid(), check);
          }
          const sys::BorrowedRights rights(*tenant_root);
          make_request(sockets.front().get(), check);
          return std::string();
        });
  }
  requester_->run(std::array{socket.get()},
                  [this](const std::string&, const std::optional<sys::Error>& error) {
                    finish(error ? result_of(error->what(), error->code()) : ProbeResult{});
                  });
}

void Probe::abandon_request() {
  if (requester_ && requester_->is_busy()) {
    requester_.reset();
  }
}

void Probe::start_command(sys::Loop& loop, const Sandbox& sandbox, const tenants::Check& check) {
  const sys::Fd nowhere = sys::open_file("/dev/null", O_RDWR);
  auto [ours, inits] = sys::Channel::pair();
  sandbox.exec(message::RunCheck{check.command}, std::array{nowhere.get(), nowhere.get(), nowhere.get()},
               inits);
  session_ = std::move(ours);
  session_watch_.emplace(loop, session_->fd(), [this] { read_command_result(); });
}

void Probe::read_command_result() {
  if (!session_->is_readable()) {
    return;
  }
  const auto reply = receive(*session_);
  if (const auto* exited = reply ? std::get_if<message::Exited>(&reply->message) : nullptr) {
    const int status = exited->status.number();
    finish(status == 0 ? ProbeResult{}
                       : ProbeResult{ProbeOutcome::failed, fmt::format("it exits with status {}", status)});
  } else {
    const auto* const failed = reply ? std::get_if<message::Failed>(&reply->message) : nullptr;
    finish(failed != nullptr ? result_of(failed->text, failed->code)
                             : ProbeResult{ProbeOutcome::not_made, "init has dropped the check"});
  }
}

void Probe::finish(const ProbeResult& result) {
  deadline_.reset();
  abandon_request();
  session_watch_.reset();
  // From a copy, since the callback may destroy this probe.
  const Completion on_done = std::move(on_done_);
  on_done(result);
}

}  // namespace ranchshim::shim
