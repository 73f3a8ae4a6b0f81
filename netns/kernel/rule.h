// One nftables rule for IPv4: matches, then an action. The names follow nft's language.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "netns/address.h"
#include "netns/kernel/netfilter.h"

namespace ranchshim::netns {

class Rule {
 public:
  Rule& iifname(const std::string& link);
  Rule& oifname(const std::string& link);
  Rule& oifname_lacks_prefix(const std::string& prefix);
  Rule& saddr(Subnet subnet);
  Rule& saddr_is_not(Address address);
  Rule& daddr(Subnet subnet);
  Rule& daddr_is_local();
  // The destination as the client gave it, before any DNAT.
  Rule& original_daddr(Subnet subnet);
  Rule& dport(Protocol protocol, PortRange ports);
  Rule& established_or_related();
  Rule& invalid_or_untracked();
  Rule& was_dnated();
  Rule& is_unconfirmed();  // the packet would make its connection's entry
  // Of the connections that have come through this rule and are still open.
  Rule& connections_over(std::uint32_t count);
  Rule& counter();

  Rule& accept();
  Rule& drop();
  Rule& jump(const std::string& chain);
  Rule& leave_chain();
  // With no port, the packet keeps its own.
  Rule& dnat(Address address, std::optional<Port> port);
  Rule& snat(Address address);
  Rule& masquerade();

  [[nodiscard]] std::span<const std::byte> expressions() const { return message_.attributes(); }

 private:
  Rule& expression(const std::string& name, const std::function<void()>& fill);
  Rule& load_meta(std::uint32_t key);
  Rule& load_payload(std::uint32_t base, std::uint32_t offset, std::uint32_t length);
  Rule& load_conntrack(std::uint32_t key);
  Rule& load_value(std::uint32_t target, std::span<const std::byte> value);
  Rule& mask(std::uint32_t bits);
  Rule& compare(std::uint32_t operation, std::span<const std::byte> value);
  Rule& is_within(Subnet subnet);
  Rule& has_any_of(std::uint32_t bits);
  Rule& verdict(int code, const std::string& chain = {});
  Rule& nat(std::uint32_t type, Address address, std::optional<Port> port);
  void put_data(int attribute, std::span<const std::byte> value);

  Message message_{0, 0};  // only its attributes are used
};

}  // namespace ranchshim::netns
