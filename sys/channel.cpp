#include "sys/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

namespace ranchshim::sys {
namespace {

struct alignas(cmsghdr) FdBuffer {
  std::array<char, CMSG_SPACE(sizeof(int) * Channel::max_fds)> bytes{};
};

Fd new_socket(int flags) {
  return Fd(check(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), "open a local socket"));
}

// Through the directory's descriptor, since a socket's path holds only 107 bytes.
sockaddr_un address_of(const Dir& dir, const std::string& name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/{}", dir.fd(), name);
  return address;
}

std::vector<Fd> take_fds(msghdr& message) {
  std::vector<Fd> fds;
  const cmsghdr* const header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
    std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
    for (const int number : numbers) {
      fds.emplace_back(number);
    }
  }
  return fds;
}

}  // namespace

std::pair<Channel, Channel> Channel::pair() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "open a socket pair");
  return {Channel(Fd(ends[0])), Channel(Fd(ends[1]))};
}

std::optional<Channel> Channel::connect(const Dir& dir, const std::string& name) {
  Fd socket = new_socket(0);
  const sockaddr_un address = address_of(dir, name);
  // For a listener whose backlog is full.
  const timeval patience{15, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const int result = ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  if (result < 0 && (errno == ENOENT || errno == ECONNREFUSED)) {
    return std::nullopt;
  }
  check(result, "connect to {}/{}", dir.path(), name);
  return Channel(std::move(socket));
}

bool Channel::send(std::string_view data, std::span<const int> fds) const {
  if (fds.size() > max_fds) {
    throw Error::system(ETOOMANYREFS, "send a message");
  }
  iovec body{const_cast<char*>(data.data()), data.size()};
  msghdr message{};
  message.msg_iov = &body;
  message.msg_iovlen = 1;
  FdBuffer control;
  if (!fds.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(fds.size_bytes());
    auto* const header = reinterpret_cast<cmsghdr*>(control.bytes.data());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(header), fds.data(), fds.size_bytes());
  }
  const ssize_t sent = ::sendmsg(fd(), &message, MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) {
    return false;
  }
  check(sent, "send a message");
  return true;
}

std::optional<Packet> Channel::receive() const {
  // A peer that closes with unread packets causes one ECONNRESET, ahead of what it had sent.
  ssize_t size = 0;
  do {
    size = ::recv(fd(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (check(size, "receive a message") == 0) {
    return std::nullopt;
  }
  Packet packet{std::string(static_cast<std::size_t>(size), '\0'), {}};
  iovec body{packet.data.data(), packet.data.size()};
  FdBuffer control;
  msghdr message{};
  message.msg_iov = &body;
  message.msg_iovlen = 1;
  message.msg_control = control.bytes.data();
  message.msg_controllen = control.bytes.size();
  do {
    size = ::recvmsg(fd(), &message, MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  check(size, "receive a message");
  packet.fds = take_fds(message);
  return packet;
}

bool Channel::is_readable() const {
  pollfd watch{fd(), POLLIN, 0};
  return ::poll(&watch, 1, 0) > 0;
}

Fd listen_for_channels(const Dir& dir, const std::string& name) {
  Fd socket = new_socket(SOCK_NONBLOCK);
  const sockaddr_un address = address_of(dir, name);
  ::unlinkat(dir.fd(), name.c_str(), 0);
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "create {}/{}",
        dir.path(), name);
  check(::listen(socket.get(), SOMAXCONN), "listen on {}/{}", dir.path(), name);
  return socket;
}

}  // namespace ranchshim::sys
