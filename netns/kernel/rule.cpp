#include "netns/kernel/rule.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_conntrack_tuple_common.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/rtnetlink.h>

namespace ranchshim::netns {
namespace {

// With its terminator, without which it would match as a prefix.
std::span<const std::byte> whole_name(const std::string& name) {
  return std::as_bytes(std::span(name.c_str(), name.size() + 1));
}

}  // namespace

Rule& Rule::iifname(const std::string& link) {
  return load_meta(NFT_META_IIFNAME).compare(NFT_CMP_EQ, whole_name(link));
}

Rule& Rule::oifname(const std::string& link) {
  return load_meta(NFT_META_OIFNAME).compare(NFT_CMP_EQ, whole_name(link));
}

Rule& Rule::oifname_lacks_prefix(const std::string& prefix) {
  return load_meta(NFT_META_OIFNAME).compare(NFT_CMP_NEQ, std::as_bytes(std::span(prefix)));
}

Rule& Rule::saddr(Subnet subnet) {
  return load_payload(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, saddr), sizeof(in_addr)).is_within(subnet);
}

Rule& Rule::saddr_is_not(Address address) {
  return load_payload(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, saddr), sizeof(in_addr))
      .compare(NFT_CMP_NEQ, bytes_of(htonl(address.bits)));
}

Rule& Rule::daddr(Subnet subnet) {
  return load_payload(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, daddr), sizeof(in_addr)).is_within(subnet);
}

Rule& Rule::daddr_is_local() {
  expression("fib", [&] {
    message_.put(NFTA_FIB_DREG, NFT_REG_1)
        .put(NFTA_FIB_RESULT, NFT_FIB_RESULT_ADDRTYPE)
        .put(NFTA_FIB_FLAGS, NFTA_FIB_F_DADDR);
  });
  return compare(NFT_CMP_EQ, bytes_of(std::uint32_t{RTN_LOCAL}));
}

Rule& Rule::original_daddr(Subnet subnet) {
  expression("ct", [&] {
    message_.put(NFTA_CT_DREG, NFT_REG_1)
        .put(NFTA_CT_KEY, NFT_CT_DST_IP)
        .put(NFTA_CT_DIRECTION, bytes_of(std::uint8_t{IP_CT_DIR_ORIGINAL}));
  });
  return is_within(subnet);
}

Rule& Rule::dport(Protocol protocol, PortRange ports) {
  const std::uint8_t number = protocol == Protocol::tcp ? IPPROTO_TCP : IPPROTO_UDP;
  load_meta(NFT_META_L4PROTO).compare(NFT_CMP_EQ, bytes_of(number));
  // TCP has it in the same place.
  load_payload(NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(udphdr, dest), sizeof(Port));
  if (ports.size() == 1) {
    return compare(NFT_CMP_EQ, bytes_of(htons(ports.first)));
  }
  return compare(NFT_CMP_GTE, bytes_of(htons(ports.first))).compare(NFT_CMP_LTE, bytes_of(htons(ports.last)));
}

Rule& Rule::established_or_related() {
  return load_conntrack(NFT_CT_STATE)
      .has_any_of(NF_CT_STATE_BIT(IP_CT_ESTABLISHED) | NF_CT_STATE_BIT(IP_CT_RELATED));
}

Rule& Rule::invalid_or_untracked() {
  return load_conntrack(NFT_CT_STATE).has_any_of(NF_CT_STATE_INVALID_BIT | NF_CT_STATE_UNTRACKED_BIT);
}

Rule& Rule::was_dnated() {
  return load_conntrack(NFT_CT_STATUS).has_any_of(IPS_DST_NAT);
}

Rule& Rule::is_unconfirmed() {
  return load_conntrack(NFT_CT_STATUS).mask(IPS_CONFIRMED).compare(NFT_CMP_EQ, bytes_of(std::uint32_t{0}));
}

Rule& Rule::connections_over(std::uint32_t count) {
  return expression("connlimit", [&] {
    message_.put(NFTA_CONNLIMIT_COUNT, count).put(NFTA_CONNLIMIT_FLAGS, NFT_CONNLIMIT_F_INV);
  });
}

Rule& Rule::counter() {
  return expression("counter", [] {});
}

Rule& Rule::accept() {
  return verdict(NF_ACCEPT);
}

Rule& Rule::drop() {
  return verdict(NF_DROP);
}

Rule& Rule::jump(const std::string& chain) {
  return verdict(NFT_JUMP, chain);
}

Rule& Rule::leave_chain() {
  return verdict(NFT_RETURN);
}

Rule& Rule::dnat(Address address, std::optional<Port> port) {
  return nat(NFT_NAT_DNAT, address, port);
}

Rule& Rule::snat(Address address) {
  return nat(NFT_NAT_SNAT, address, std::nullopt);
}

Rule& Rule::masquerade() {
  return expression("masq", [] {});
}

Rule& Rule::expression(const std::string& name, const std::function<void()>& fill) {
  message_.nest(NFTA_LIST_ELEM, [&] { message_.put(NFTA_EXPR_NAME, name).nest(NFTA_EXPR_DATA, fill); });
  return *this;
}

Rule& Rule::load_meta(std::uint32_t key) {
  return expression("meta", [&] { message_.put(NFTA_META_DREG, NFT_REG_1).put(NFTA_META_KEY, key); });
}

Rule& Rule::load_payload(std::uint32_t base, std::uint32_t offset, std::uint32_t length) {
  return expression("payload", [&] {
    message_.put(NFTA_PAYLOAD_DREG, NFT_REG_1)
        .put(NFTA_PAYLOAD_BASE, base)
        .put(NFTA_PAYLOAD_OFFSET, offset)
        .put(NFTA_PAYLOAD_LEN, length);
  });
}

Rule& Rule::load_conntrack(std::uint32_t key) {
  return expression("ct", [&] { message_.put(NFTA_CT_DREG, NFT_REG_1).put(NFTA_CT_KEY, key); });
}

Rule& Rule::load_value(std::uint32_t target, std::span<const std::byte> value) {
  return expression("immediate", [&] {
    message_.put(NFTA_IMMEDIATE_DREG, target);
    put_data(NFTA_IMMEDIATE_DATA, value);
  });
}

// `bits` is in the byte order of what was loaded.
Rule& Rule::mask(std::uint32_t bits) {
  return expression("bitwise", [&] {
    message_.put(NFTA_BITWISE_SREG, NFT_REG_1)
        .put(NFTA_BITWISE_DREG, NFT_REG_1)
        .put(NFTA_BITWISE_LEN, sizeof bits);
    put_data(NFTA_BITWISE_MASK, bytes_of(bits));
    put_data(NFTA_BITWISE_XOR, bytes_of(std::uint32_t{0}));
  });
}

Rule& Rule::compare(std::uint32_t operation, std::span<const std::byte> value) {
  return expression("cmp", [&] {
    message_.put(NFTA_CMP_SREG, NFT_REG_1).put(NFTA_CMP_OP, operation);
    put_data(NFTA_CMP_DATA, value);
  });
}

Rule& Rule::is_within(Subnet subnet) {
  if (subnet.size() > 1) {
    mask(htonl(subnet.mask()));
  }
  return compare(NFT_CMP_EQ, bytes_of(htonl(subnet.base.bits)));
}

Rule& Rule::has_any_of(std::uint32_t bits) {
  return mask(bits).compare(NFT_CMP_NEQ, bytes_of(std::uint32_t{0}));
}

Rule& Rule::verdict(int code, const std::string& chain) {
  const auto put_verdict = [&] {
    message_.put(NFTA_VERDICT_CODE, static_cast<std::uint32_t>(code));
    if (!chain.empty()) {
      message_.put(NFTA_VERDICT_CHAIN, chain);
    }
  };
  return expression("immediate", [&] {
    message_.put(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    message_.nest(NFTA_IMMEDIATE_DATA, [&] { message_.nest(NFTA_DATA_VERDICT, put_verdict); });
  });
}

Rule& Rule::nat(std::uint32_t type, Address address, std::optional<Port> port) {
  load_value(NFT_REG_1, bytes_of(htonl(address.bits)));
  if (port) {
    load_value(NFT_REG_2, bytes_of(htons(*port)));
  }
  return expression("nat", [&] {
    message_.put(NFTA_NAT_TYPE, type)
        .put(NFTA_NAT_FAMILY, NFPROTO_IPV4)
        .put(NFTA_NAT_REG_ADDR_MIN, NFT_REG_1);
    if (port) {
      message_.put(NFTA_NAT_REG_PROTO_MIN, NFT_REG_2);
    }
  });
}

void Rule::put_data(int attribute, std::span<const std::byte> value) {
  message_.nest(attribute, [&] { message_.put(NFTA_DATA_VALUE, value); });
}

}  // namespace ranchshim::netns
