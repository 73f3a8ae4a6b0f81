#include "shim/health/probe.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "shim/health/request.h"
#include "sys/file_rights.h"
#include "sys/files.h"

namespace ranchshim::shim {

Probe::Probe(Loop& loop, const Instance& instance, const tenants::Check& check, sys::Duration timeout,
             Completion on_done)
    : on_done_(std::move(on_done)) {
  try {
    if (check.kind == tenants::Check::Kind::command) {
      start_command(loop, instance, check);
    } else {
      start_request(loop, instance, check);
    }
    deadline_.emplace(loop, timeout,
                      [this, timeout] { finish(fmt::format("no answer in {}", sys::to_string(timeout))); });
  } catch (const sys::Error& error) {
    deadline_.emplace(loop, sys::Duration{}, [this, reason = std::string(error.what())] { finish(reason); });
  }
}

Probe::~Probe() {
  try {
    if (session_) {
      send(*session_, message::Signal{SIGKILL});
    }
  } catch (const sys::Error&) {
    // Init then sees the session close, and hangs the command up.
    return;
  }
}

void Probe::start_request(Loop& loop, const Instance& instance, const tenants::Check& check) {
  const sys::Fd socket =
      instance.network().open_socket(check.peer.address.is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM);
  const auto work = [&] {
    // The files are the tenant's, and so are the symlinks on the way to them.
    const sys::FileUser tenant_root = sys::FileUser::of_process(instance.pid());
    if (check.ca_file || check.cert_file) {
      sys::check(::chroot(fmt::format("/proc/{}/root", instance.pid()).c_str()), "enter the tenant's root");
      sys::check(::chdir("/"), "enter the tenant's root");
    }
    const sys::BorrowedRights rights(tenant_root);
    make_request(socket.get(), check);
    return std::string();
  };
  errand_.emplace(loop, socket.get(), work,
                  [this](const std::string&, const std::optional<sys::Error>& error) {
                    finish(error ? std::optional<std::string>(error->what()) : std::nullopt);
                  });
}

void Probe::start_command(Loop& loop, const Instance& instance, const tenants::Check& check) {
  const sys::Fd nowhere = sys::open_file("/dev/null", O_RDWR);
  auto [ours, inits] = sys::Channel::pair();
  instance.exec({check.command, ""}, std::array{nowhere.get(), nowhere.get(), nowhere.get()}, inits);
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
    finish(status == 0 ? std::nullopt : std::optional(fmt::format("it exits with status {}", status)));
  } else {
    const auto* const failed = reply ? std::get_if<message::Failed>(&reply->message) : nullptr;
    finish(failed != nullptr ? failed->text : "the tenant is gone");
  }
}

void Probe::finish(const std::optional<std::string>& failure) {
  deadline_.reset();
  errand_.reset();
  session_watch_.reset();
  // From a copy, since the callback may destroy this probe.
  const Completion on_done = std::move(on_done_);
  on_done(failure);
}

}  // namespace ranchshim::shim
