#include "netns/kernel/netfilter.h"

#include <libmnl/libmnl.h>
#include <linux/netfilter/nfnetlink.h>

#include <array>

#include "netns/kernel/socket.h"
#include "sys/error.h"

namespace ranchshim::netns {
namespace {

constexpr std::size_t header_size = sizeof(nlmsghdr) + sizeof(nfgenmsg);

// The kernel fits the parts of a dump to this. Other answers are smaller.
struct alignas(nlmsghdr) Answers : std::array<char, 8192> {};

int error_in(const nlmsghdr* answer) {
  const bool has_code = answer->nlmsg_type == NLMSG_ERROR || answer->nlmsg_type == NLMSG_DONE;
  return has_code ? -*static_cast<const int*>(mnl_nlmsg_get_payload(answer)) : 0;
}

// Calls `visit` for each message of one datagram. Returns an errno, or 0.
int receive(int socket, int flags, const std::function<void(const nlmsghdr*)>& visit) {
  Answers answers;
  auto left = static_cast<int>(TEMP_FAILURE_RETRY(recv(socket, answers.data(), answers.size(), flags)));
  if (left < 0) {
    return errno;
  }
  for (const auto* answer = reinterpret_cast<const nlmsghdr*>(answers.data()); mnl_nlmsg_ok(answer, left);
       answer = mnl_nlmsg_next(answer, &left)) {
    visit(answer);
  }
  return 0;
}

}  // namespace

Message::Message(unsigned type, unsigned flags, std::uint16_t resource, std::uint8_t family)
    : buffer_(header_size) {
  nlmsghdr* const header = mnl_nlmsg_put_header(buffer_.data());
  header->nlmsg_type = static_cast<std::uint16_t>(type);
  header->nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags);
  *static_cast<nfgenmsg*>(mnl_nlmsg_put_extra_header(header, sizeof(nfgenmsg))) = {family, NFNETLINK_V0,
                                                                                   htons(resource)};
}

nlmsghdr* Message::make_room(std::size_t size) {
  buffer_.resize(buffer_.size() + sizeof(nlattr) + (size + MNL_ALIGNTO - 1) / MNL_ALIGNTO * MNL_ALIGNTO);
  return reinterpret_cast<nlmsghdr*>(buffer_.data());
}

Message& Message::put(int attribute, std::span<const std::byte> data) {
  mnl_attr_put(make_room(data.size()), static_cast<std::uint16_t>(attribute), data.size(), data.data());
  return *this;
}

Message& Message::put(int attribute, const std::string& text) {
  return put(attribute, std::as_bytes(std::span(text.c_str(), text.size() + 1)));
}

Message& Message::put(int attribute, std::uint32_t number) {
  return put(attribute, bytes_of(htonl(number)));
}

Message& Message::nest(int attribute, const std::function<void()>& fill) {
  // An offset, since filling may move the buffer.
  const std::size_t start = buffer_.size();
  mnl_attr_nest_start(make_room(0), static_cast<std::uint16_t>(attribute));
  fill();
  mnl_attr_nest_end(reinterpret_cast<nlmsghdr*>(buffer_.data()), reinterpret_cast<nlattr*>(&buffer_[start]));
  return *this;
}

std::span<const std::byte> Message::bytes() const {
  return buffer_;
}

std::span<const std::byte> Message::attributes() const {
  return bytes().subspan(header_size);
}

NetfilterSocket::NetfilterSocket()
    : socket_(mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC), mnl_socket_close) {
  if (!socket_ || mnl_socket_bind(socket_.get(), 0, MNL_SOCKET_AUTOPID) < 0) {
    const int code = errno;
    throw sys::Error::system(code, "open a netfilter socket",
                             code == EPROTONOSUPPORT ? "load the kernel module nf_tables on the node" : "");
  }
}

int NetfilterSocket::fd() const {
  return mnl_socket_get_fd(socket_.get());
}

int NetfilterSocket::send(std::span<const std::byte> messages) const {
  ssize_t sent = mnl_socket_sendto(socket_.get(), messages.data(), messages.size());
  if (sent < 0 && errno == EMSGSIZE) {
    // A transaction has to go in one piece.
    set_option(fd(), SOL_SOCKET, SO_SNDBUFFORCE, static_cast<int>(messages.size()));
    sent = mnl_socket_sendto(socket_.get(), messages.data(), messages.size());
  }
  return sent < 0 ? errno : 0;
}

int NetfilterSocket::request(std::span<const std::byte> messages) const {
  int first_error = send(messages);
  // The kernel has answered by the time that sending returns. ENOBUFS says that it had more errors than room.
  int result = 0;
  while (result == 0 || result == ENOBUFS) {
    result = receive(fd(), MSG_DONTWAIT, [&](const nlmsghdr* answer) {
      first_error = first_error != 0 ? first_error : error_in(answer);
    });
  }
  return first_error == 0 && result != EAGAIN ? result : first_error;
}

int NetfilterSocket::dump(const Message& query,
                          const std::function<void(std::span<const std::byte>)>& visit) const {
  int failure = send(query.bytes());
  int verdict = 0;
  bool done = false;
  while (failure == 0 && !done) {
    failure = receive(fd(), 0, [&](const nlmsghdr* answer) {
      if (answer->nlmsg_type < NLMSG_MIN_TYPE) {
        verdict = error_in(answer);
        done = true;
      } else {
        visit(std::span(reinterpret_cast<const std::byte*>(answer), answer->nlmsg_len).subspan(header_size));
      }
    });
  }
  return failure != 0 ? failure : verdict;
}

std::span<const std::byte> find_attribute(std::span<const std::byte> attributes, int attribute) {
  const std::byte* const end = attributes.data() + attributes.size();
  for (const auto* next = reinterpret_cast<const nlattr*>(attributes.data());
       mnl_attr_ok(next, static_cast<int>(end - reinterpret_cast<const std::byte*>(next)));
       next = mnl_attr_next(next)) {
    if (mnl_attr_get_type(next) == attribute) {
      return {static_cast<const std::byte*>(mnl_attr_get_payload(next)), mnl_attr_get_payload_len(next)};
    }
  }
  return {};
}

}  // namespace ranchshim::netns
