// One port of the node, held by binding it.
#pragma once

#include <optional>

#include "netns/address.h"
#include "sys/fd.h"

namespace ranchshim::netns {

struct PortMapping {
  Protocol protocol = Protocol::tcp;
  Port host_port = 0;
  std::optional<Address> host_ip{};   // none: every IPv4 and IPv6 address
  std::optional<Port> tenant_port{};  // none: it is only kept from others
};

class HeldPort {
 public:
  // Nothing where someone else has it.
  static std::optional<HeldPort> try_bind(const PortMapping& mapping);

  [[nodiscard]] const PortMapping& mapping() const noexcept { return mapping_; }
  [[nodiscard]] int fd() const noexcept { return socket_.get(); }

  // Starts to take connections, or drops the datagrams that came while it was shut.
  void open() const;
  // Refuses connections, and still keeps the port from others. A port starts out shut.
  void shut() const noexcept;

 private:
  HeldPort(const PortMapping& mapping, sys::Fd socket) : mapping_(mapping), socket_(std::move(socket)) {}

  PortMapping mapping_;
  sys::Fd socket_;
};

}  // namespace ranchshim::netns
