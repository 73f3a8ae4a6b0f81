// Reads nftables' and iptables-legacy's rules in the kernel's own encoding.
#pragma once

// The C library's come first: the kernel's then leave out what they would define again.
#include <net/if.h>
#include <netinet/in.h>

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter_ipv4/ip_tables.h>

#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "netns/kernel/netfilter.h"

namespace ranchshim::shim::doctor {

using RawBytes = std::span<const std::byte>;

// Zero where the bytes end too soon.
template <typename Value>
Value load_at(RawBytes bytes, std::size_t offset = 0) {
  Value value{};
  if (offset + sizeof value <= bytes.size()) {
    std::memcpy(&value, &bytes[offset], sizeof value);
  }
  return value;
}

std::string text_at(RawBytes attributes, int attribute);
// Zero where it is missing.
std::uint32_t number_at(RawBytes attributes, int attribute);
bool has_number(RawBytes attributes, int attribute, std::uint32_t number);

netns::Message nftables_query(unsigned kind, std::uint8_t family);
void dump_nftables(const netns::NetfilterSocket& socket, const netns::Message& query,
                   const std::function<void(RawBytes)>& visit);
std::vector<RawBytes> expressions_of(RawBytes rule);

struct LegacyTable {
  ipt_getinfo info;
  std::vector<std::byte> entries;
};

// Nothing where the table is not in use.
std::optional<LegacyTable> read_legacy_table(std::string_view name);

}  // namespace ranchshim::shim::doctor
