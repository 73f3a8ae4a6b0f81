#include "shim/doctor/kernel/ruleset.h"

#include <algorithm>
#include <array>
#include <map>

#include "netns/names.h"
#include "shim/doctor/kernel/modules.h"
#include "shim/doctor/kernel/netfilter_dump.h"

namespace ranchshim::shim::doctor {
namespace {

// A match on a link's name is a "meta" expression that loads it, and then a "cmp".
void note_links(RawBytes rule, FilterTable& table) {
  RawBytes previous;
  for (const RawBytes expression : expressions_of(rule)) {
    const RawBytes data = netns::find_attribute(expression, NFTA_EXPR_DATA);
    if (text_at(expression, NFTA_EXPR_NAME) == "cmp" && text_at(previous, NFTA_EXPR_NAME) == "meta" &&
        text_at(netns::find_attribute(data, NFTA_CMP_DATA), NFTA_DATA_VALUE) == netns::link_prefix) {
      const RawBytes meta = netns::find_attribute(previous, NFTA_EXPR_DATA);
      table.names_tenants_in |= has_number(meta, NFTA_META_KEY, NFT_META_IIFNAME);
      table.names_tenants_out |= has_number(meta, NFTA_META_KEY, NFT_META_OIFNAME);
    }
    previous = expression;
  }
}

void add_tables(const netns::NetfilterSocket& socket, FilterTable::Kind kind, std::vector<FilterTable>& all) {
  const std::uint8_t family = kind == FilterTable::Kind::inet ? NFPROTO_INET : NFPROTO_IPV4;
  std::map<std::string, FilterTable> tables;
  dump_nftables(socket, nftables_query(NFT_MSG_GETCHAIN, family), [&](RawBytes chain) {
    const std::string name = text_at(chain, NFTA_CHAIN_TABLE);
    FilterTable& table = tables.try_emplace(name, FilterTable{kind, name}).first->second;
    table.chains.push_back(text_at(chain, NFTA_CHAIN_NAME));
    if (has_number(netns::find_attribute(chain, NFTA_CHAIN_HOOK), NFTA_HOOK_HOOKNUM, NF_INET_FORWARD) &&
        has_number(chain, NFTA_CHAIN_POLICY, NF_DROP)) {
      table.dropping_chain = table.chains.back();
    }
  });
  for (auto& entry : tables) {
    FilterTable& table = entry.second;
    if (!table.dropping_chain.empty() || table.is_firewalld()) {
      dump_nftables(socket, nftables_query(NFT_MSG_GETRULE, family).put(NFTA_RULE_TABLE, table.name),
                    [&](RawBytes rule) { note_links(rule, table); });
    }
    all.push_back(std::move(table));
  }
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
  const auto filter = read_legacy_table("filter");
  if (!filter) {
    return {};
  }
  const auto& [info, entries] = *filter;
  FilterTable table{FilterTable::Kind::legacy, "filter"};
  const std::string pattern = netns::link_prefix + std::string("+");
  for (std::size_t offset = 0; offset < entries.size();) {
    const auto entry = load_at<ipt_entry>(entries, offset);
    const std::size_t target = offset + entry.target_offset;
    table.names_tenants_in |= pattern == std::data(entry.ip.iniface);
    table.names_tenants_out |= pattern == std::data(entry.ip.outiface);
    // A chain of the user's begins with an ERROR target that carries its name.
    const auto header = load_at<xt_entry_target>(entries, target);
    if (std::string_view(std::data(header.u.user.name)) == XT_ERROR_TARGET) {
      table.chains.emplace_back(
          load_at<std::array<char, XT_FUNCTION_MAXNAMELEN>>(entries, target + sizeof header).data());
    }
    // A built-in chain ends with its policy.
    if (offset == info.underflow[NF_INET_FORWARD] &&
        load_at<int>(entries, target + sizeof header) == -NF_DROP - 1) {
      table.dropping_chain = "FORWARD";
    }
    offset += std::max<std::size_t>(entry.next_offset, sizeof entry);
  }
  return {table};
}

}  // namespace ranchshim::shim::doctor
