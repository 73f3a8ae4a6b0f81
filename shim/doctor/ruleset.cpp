#include "shim/doctor/ruleset.h"

// The C library's come first: the kernel's then leave out what they would define again.
#include <net/if.h>
#include <netinet/in.h>

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netlink.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "netns/kernel/netfilter.h"
#include "netns/names.h"
#include "shim/doctor/modules.h"
#include "sys/error.h"
#include "sys/files.h"

namespace ranchshim::shim::doctor {
namespace {

using Bytes = std::span<const std::byte>;
using netns::find_attribute;

// Zero where the bytes end too soon.
template <typename Value>
Value load(Bytes bytes, std::size_t offset = 0) {
  Value value{};
  if (offset + sizeof value <= bytes.size()) {
    std::memcpy(&value, &bytes[offset], sizeof value);
  }
  return value;
}

std::string text_at(Bytes attributes, int attribute) {
  const Bytes bytes = find_attribute(attributes, attribute);
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return std::string(text.substr(0, text.find('\0')));
}

bool has_number(Bytes attributes, int attribute, std::uint32_t number) {
  const Bytes bytes = find_attribute(attributes, attribute);
  return !bytes.empty() && ntohl(load<std::uint32_t>(bytes)) == number;
}

netns::Message query(unsigned kind, std::uint8_t family) {
  return {NFNL_SUBSYS_NFTABLES << 8U | kind, NLM_F_DUMP, 0, family};
}

void dump(const netns::NetfilterSocket& socket, const netns::Message& message,
          const std::function<void(Bytes)>& visit) {
  if (const int code = socket.dump(message, visit)) {
    throw sys::Error::system(code, "read the nftables ruleset");
  }
}

// A match on a link's name is a "meta" expression that loads it, and then a "cmp".
void note_links(Bytes rule, FilterTable& table) {
  Bytes previous;
  for (Bytes rest = find_attribute(rule, NFTA_RULE_EXPRESSIONS); !rest.empty();) {
    const Bytes expression = find_attribute(rest, NFTA_LIST_ELEM);
    const Bytes data = find_attribute(expression, NFTA_EXPR_DATA);
    if (text_at(expression, NFTA_EXPR_NAME) == "cmp" && text_at(previous, NFTA_EXPR_NAME) == "meta" &&
        text_at(find_attribute(data, NFTA_CMP_DATA), NFTA_DATA_VALUE) == netns::link_prefix) {
      const Bytes meta = find_attribute(previous, NFTA_EXPR_DATA);
      table.names_tenants_in |= has_number(meta, NFTA_META_KEY, NFT_META_IIFNAME);
      table.names_tenants_out |= has_number(meta, NFTA_META_KEY, NFT_META_OIFNAME);
    }
    previous = expression;
    rest = rest.subspan(std::min(rest.size(), sizeof(nlattr) + expression.size()));
  }
}

void add_tables(const netns::NetfilterSocket& socket, FilterTable::Kind kind, std::vector<FilterTable>& all) {
  const std::uint8_t family = kind == FilterTable::Kind::inet ? NFPROTO_INET : NFPROTO_IPV4;
  std::map<std::string, FilterTable> tables;
  dump(socket, query(NFT_MSG_GETCHAIN, family), [&](Bytes chain) {
    const std::string name = text_at(chain, NFTA_CHAIN_TABLE);
    FilterTable& table = tables.try_emplace(name, FilterTable{kind, name}).first->second;
    table.chains.push_back(text_at(chain, NFTA_CHAIN_NAME));
    if (has_number(find_attribute(chain, NFTA_CHAIN_HOOK), NFTA_HOOK_HOOKNUM, NF_INET_FORWARD) &&
        has_number(chain, NFTA_CHAIN_POLICY, NF_DROP)) {
      table.dropping_chain = table.chains.back();
    }
  });
  for (auto& entry : tables) {
    FilterTable& table = entry.second;
    if (!table.dropping_chain.empty() || table.is_firewalld()) {
      dump(socket, query(NFT_MSG_GETRULE, family).put(NFTA_RULE_TABLE, table.name),
           [&](Bytes rule) { note_links(rule, table); });
    }
    all.push_back(std::move(table));
  }
}

std::vector<std::byte> read_legacy_filter(ipt_getinfo& info) {
  const sys::Fd socket(
      sys::check(::socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW), "open a raw socket"));
  constexpr std::string_view name = "filter";
  name.copy(std::data(info.name), name.size());
  socklen_t size = sizeof info;
  sys::check(::getsockopt(socket.get(), IPPROTO_IP, IPT_SO_GET_INFO, &info, &size), "read iptables");
  ipt_get_entries request{};
  name.copy(std::data(request.name), name.size());
  request.size = info.size;
  std::vector<std::byte> answer(sizeof request + info.size);
  std::memcpy(answer.data(), &request, sizeof request);
  size = static_cast<socklen_t>(answer.size());
  sys::check(::getsockopt(socket.get(), IPPROTO_IP, IPT_SO_GET_ENTRIES, answer.data(), &size),
             "read iptables");
  answer.erase(answer.begin(), answer.begin() + sizeof request);
  return answer;
}

}  // namespace

std::vector<FilterTable> nftables_tables() {
  std::vector<FilterTable> tables;
  if (presence_of(nftables_module) == Presence::active) {
    const netns::NetfilterSocket socket;
    add_tables(socket, FilterTable::Kind::ip, tables);
    add_tables(socket, FilterTable::Kind::inet, tables);
  }
  return tables;
}

std::vector<FilterTable> legacy_tables() {
  // Asking for a table that is not in use would create it.
  if (sys::read_file_if_exists("/proc/self/net/ip_tables_names").value_or("").find("filter") ==
      std::string::npos) {
    return {};
  }
  ipt_getinfo info{};
  const std::vector<std::byte> entries = read_legacy_filter(info);
  FilterTable table{FilterTable::Kind::legacy, "filter"};
  const std::string pattern = netns::link_prefix + std::string("+");
  for (std::size_t offset = 0; offset < entries.size();) {
    const auto entry = load<ipt_entry>(entries, offset);
    const std::size_t target = offset + entry.target_offset;
    table.names_tenants_in |= pattern == std::data(entry.ip.iniface);
    table.names_tenants_out |= pattern == std::data(entry.ip.outiface);
    // A chain of the user's begins with an ERROR target that carries its name.
    const auto header = load<xt_entry_target>(entries, target);
    if (std::string_view(std::data(header.u.user.name)) == XT_ERROR_TARGET) {
      table.chains.emplace_back(
          load<std::array<char, XT_FUNCTION_MAXNAMELEN>>(entries, target + sizeof header).data());
    }
    // A built-in chain ends with its policy.
    if (offset == info.underflow[NF_INET_FORWARD] &&
        load<int>(entries, target + sizeof header) == -NF_DROP - 1) {
      table.dropping_chain = "FORWARD";
    }
    offset += std::max<std::size_t>(entry.next_offset, sizeof entry);
  }
  return {table};
}

}  // namespace ranchshim::shim::doctor
