#include "netns/relay/sender.h"

#include "netns/kernel/socket.h"

namespace ranchshim::netns {
namespace {

// There is one thread, and pages that no datagram reaches cost nothing.
std::span<std::byte> buffer() {
  static std::array<std::byte, std::size_t{1} << 16U> bytes;
  return bytes;
}

// The way back is for the routes to decide, not for the link that the datagram came in on.
void forget_link(cmsghdr* control) {
  if (control->cmsg_level == IPPROTO_IP) {
    reinterpret_cast<in_pktinfo*>(CMSG_DATA(control))->ipi_ifindex = 0;
  } else if (auto* const info = reinterpret_cast<in6_pktinfo*>(CMSG_DATA(control));
             !IN6_IS_ADDR_LINKLOCAL(&info->ipi6_addr)) {
    info->ipi6_ifindex = 0;
  }
}

}  // namespace

void Sender::prepare(int listener) {
  // The IPv6 option covers IPv4 on a socket that serves both.
  const int on = 1;
  if (setsockopt(listener, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof on) < 0) {
    set_option(listener, IPPROTO_IP, IP_PKTINFO, on);
  }
}

std::optional<Datagram> Sender::receive(int listener) {
  Sender sender;
  iovec data{buffer().data(), buffer().size()};
  msghdr message{sender.address_.data(), sizeof sender.address_, &data, 1,
                 sender.control_.data(), sizeof sender.control_, 0};
  const ssize_t size = recvmsg(listener, &message, 0);
  if (size < 0) {
    return std::nullopt;
  }
  if (cmsghdr* const control = CMSG_FIRSTHDR(&message)) {
    forget_link(control);
  }
  sender.listener_ = listener;
  sender.address_size_ = message.msg_namelen;
  sender.control_size_ = message.msg_controllen;
  return Datagram{sender, buffer().first(static_cast<std::size_t>(size))};
}

void Sender::reply(Payload payload) const {
  // sendmsg only reads these.
  iovec data{const_cast<std::byte*>(payload.data()), payload.size()};
  const msghdr message{const_cast<std::byte*>(address_.data()), address_size_, &data, 1,
                       const_cast<std::byte*>(control_.data()), control_size_, 0};
  sendmsg(listener_, &message, 0);
}

std::optional<Payload> receive_payload(int socket) {
  const ssize_t size = recv(socket, buffer().data(), buffer().size(), 0);
  if (size < 0) {
    return std::nullopt;
  }
  return buffer().first(static_cast<std::size_t>(size));
}

}  // namespace ranchshim::netns
