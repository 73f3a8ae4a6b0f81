// Links, addresses, neighbours and routes of one network namespace, through libnl.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "netns/address.h"

struct nl_sock;

namespace ranchshim::netns {

using MacAddress = std::array<std::uint8_t, 6>;

struct Link {
  int index = 0;
  std::string name;
  MacAddress mac{};
  std::uint32_t mtu = 0;
  bool has_master = false;  // it is part of a bridge, bond or VRF
  bool is_up = false;
  bool running = false;
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
};

struct VethEnd {
  std::string name;
  MacAddress mac;
};

enum class Scope { host, global };

class Routing {
 public:
  // For the namespace that the caller is in now.
  Routing();

  [[nodiscard]] std::optional<Link> find_link(const std::string& name) const;
  [[nodiscard]] std::optional<Link> find_link(int index) const;
  [[nodiscard]] Link link(const std::string& name) const;
  // Both ends are down. `far` is made in the namespace `far_namespace`: moving it there would be slow.
  void add_veth(const VethEnd& near, const VethEnd& far, int far_namespace, std::uint32_t mtu) const;
  void bring_up(int link, const std::string& alias = {}) const;
  void bring_down(const std::string& name) const;
  void rename_link(int link, const std::string& name) const;
  // If it is there. It waits for RCU callbacks, which takes tens of milliseconds.
  void remove_link(const std::string& name) const;

  void add_address(int link, Address address, Scope scope) const;
  // A permanent entry: no ARP is needed, and the kernel's small, machine-wide cache is left alone.
  void add_neighbour(int link, Address address, const MacAddress& mac) const;
  // The gateway is taken to be on the link.
  void add_route(int link, Subnet destination, std::optional<Address> gateway = {}) const;
  // False where this very route is there. Another to the same destination stays, but this one comes first.
  [[nodiscard]] bool restore_route(int link, Subnet destination, std::optional<Address> gateway = {}) const;

  [[nodiscard]] bool is_local(Address address) const;
  // Whether add_neighbour()'s entry is there.
  [[nodiscard]] bool has_neighbour(int link, Address address, const MacAddress& mac) const;
  // Both give nothing where no route leads there.
  [[nodiscard]] std::optional<Link> link_towards(Address address) const;
  [[nodiscard]] std::optional<std::uint32_t> mtu_towards(Address address) const;
  // The destinations of all routes that lead somewhere, in every table.
  [[nodiscard]] std::vector<Subnet> routed_subnets() const;

 private:
  std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_;
};

}  // namespace ranchshim::netns
