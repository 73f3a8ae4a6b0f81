#include "shim/doctor/kernel/interception.h"

#include "shim/doctor/kernel/netfilter_dump.h"

#include <linux/netfilter/nf_tables_compat.h>
#include <linux/netfilter/xt_multiport.h>
#include <linux/netfilter/xt_tcpudp.h>

#include <algorithm>
#include <array>
#include <set>

#include "netns/names.h"

namespace ranchshim::shim::doctor {
namespace {

constexpr netns::Address distant_host = netns::Address::of(203, 0, 113, 1);
constexpr netns::Port sample_source_port = 49152;
constexpr netns::Port sample_port = 443;

// What one rule does with the connection.
struct RuleEffect {
  enum class Kind { none, intercepts, passes, returns, jumps, goes_to };

  Kind kind = Kind::none;
  std::string chain{};  // for iptables-legacy, the offset of its first rule
};

using ChainReader = std::function<std::vector<RuleEffect>(const std::string& chain)>;

// A chain that has been `seen` has returned once, and would again.
RuleEffect::Kind follow_chain(const std::string& chain, const ChainReader& read,
                              std::set<std::string>& seen) {
  using Kind = RuleEffect::Kind;
  for (const RuleEffect& rule : seen.insert(chain).second ? read(chain) : std::vector<RuleEffect>{}) {
    const bool leaves = rule.kind == Kind::jumps || rule.kind == Kind::goes_to;
    const Kind outcome = leaves ? follow_chain(rule.chain, read, seen) : rule.kind;
    if (outcome != Kind::none && !(rule.kind == Kind::jumps && outcome == Kind::returns)) {
      return outcome;
    }
  }
  return Kind::returns;
}

bool is_intercepted(const std::string& chain, const ChainReader& read) {
  std::set<std::string> seen;
  return follow_chain(chain, read, seen) == RuleEffect::Kind::intercepts;
}

bool is_proxy_target(std::string_view name) {
  return name == "REDIRECT" || name == "TPROXY" || name == "redir" || name == "tproxy";
}

// An iptables extension, which both backends keep in the same form.
bool extension_matches(std::string_view name, RawBytes data) {
  if (name == "tcp") {
    const auto tcp = load_at<xt_tcp>(data);
    const auto covers = [&](const auto& ends, netns::Port port, unsigned inversion) {
      return (ends[0] <= port && port <= ends[1]) != ((tcp.invflags & inversion) != 0);
    };
    return covers(tcp.spts, sample_source_port, XT_TCP_INV_SRCPT) &&
           covers(tcp.dpts, sample_port, XT_TCP_INV_DSTPT);
  }
  if (name == "multiport") {
    const auto list = load_at<xt_multiport_v1>(data);
    const auto ports = std::to_array(list.ports);
    const auto begins_range = std::to_array(list.pflags);
    bool is_listed = false;
    for (std::size_t index = 0; index < std::min<std::size_t>(list.count, ports.size()); ++index) {
      const std::size_t last = begins_range.at(index) != 0 && index + 1 < ports.size() ? index + 1 : index;
      is_listed = is_listed || (ports.at(index) <= sample_port && sample_port <= ports.at(last));
    }
    return list.flags != XT_MULTIPORT_SOURCE && is_listed != (list.invert != 0);
  }
  return name == "comment";
}

bool header_matches(const ipt_ip& rule, netns::Address tenant) {
  const auto holds = [&](bool is_equal, unsigned inversion) {
    return is_equal != ((rule.invflags & inversion) != 0);
  };
  const std::string link = netns::link_name(tenant);
  const std::string_view pattern = std::data(rule.iniface);
  const bool is_link = pattern.empty() || pattern == link ||
                       (pattern.ends_with('+') && link.starts_with(pattern.substr(0, pattern.size() - 1)));
  return holds(is_link, IPT_INV_VIA_IN) &&
         holds(rule.proto == 0 || rule.proto == IPPROTO_TCP, IPT_INV_PROTO) &&
         holds((htonl(tenant.bits) & rule.smsk.s_addr) == rule.src.s_addr, IPT_INV_SRCIP) &&
         holds((htonl(distant_host.bits) & rule.dmsk.s_addr) == rule.dst.s_addr, IPT_INV_DSTIP);
}

RuleEffect legacy_effect(RawBytes rule, netns::Address tenant) {
  using Kind = RuleEffect::Kind;
  const auto entry = load_at<ipt_entry>(rule);
  if (!header_matches(entry.ip, tenant)) {
    return {};
  }
  for (std::size_t offset = sizeof entry; offset < entry.target_offset;) {
    const auto match = load_at<xt_entry_match>(rule, offset);
    if (!extension_matches(std::data(match.u.user.name), rule.subspan(offset + sizeof match))) {
      return {};
    }
    offset += std::max<std::size_t>(match.u.match_size, sizeof match);
  }
  const auto target = load_at<xt_entry_target>(rule, entry.target_offset);
  if (const std::string_view name = std::data(target.u.user.name); !name.empty()) {
    return {is_proxy_target(name) ? Kind::intercepts : Kind::none};
  }
  const int verdict = load_at<int>(rule, entry.target_offset + sizeof target);
  if (verdict < 0) {
    return {verdict == XT_RETURN ? Kind::returns : Kind::passes};
  }
  return {(entry.ip.flags & IPT_F_GOTO) != 0 ? Kind::goes_to : Kind::jumps, std::to_string(verdict)};
}

// Every chain ends with a rule that has no condition: its policy, or RETURN.
std::vector<RuleEffect> legacy_chain(RawBytes entries, std::size_t offset, netns::Address tenant) {
  using Kind = RuleEffect::Kind;
  std::vector<RuleEffect> effects;
  while (offset < entries.size() &&
         (effects.empty() || (effects.back().kind != Kind::returns && effects.back().kind != Kind::passes))) {
    effects.push_back(legacy_effect(entries.subspan(offset), tenant));
    offset += std::max<std::size_t>(load_at<ipt_entry>(entries, offset).next_offset, sizeof(ipt_entry));
  }
  return effects;
}

// Runs an nftables rule's expressions on the connection's first packet. One register is enough for those
// that are understood.
class RuleMachine {
 public:
  explicit RuleMachine(netns::Address tenant) : tenant_(tenant) {}

  RuleEffect run(RawBytes rule) {
    for (const RawBytes expression : expressions_of(rule)) {
      const std::string name = text_at(expression, NFTA_EXPR_NAME);
      const RawBytes data = netns::find_attribute(expression, NFTA_EXPR_DATA);
      if (is_proxy_target(name == "target" ? text_at(data, NFTA_TARGET_NAME) : name)) {
        return {RuleEffect::Kind::intercepts};
      }
      if (name == "immediate" && has_number(data, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT)) {
        return effect_of(
            netns::find_attribute(netns::find_attribute(data, NFTA_IMMEDIATE_DATA), NFTA_DATA_VERDICT));
      }
      if (!goes_on(name, data)) {
        break;
      }
    }
    return {};
  }

 private:
  static RuleEffect effect_of(RawBytes verdict) {
    switch (static_cast<int>(number_at(verdict, NFTA_VERDICT_CODE))) {
      case NFT_CONTINUE:
        return {};
      case NFT_RETURN:
        return {RuleEffect::Kind::returns};
      case NFT_JUMP:
        return {RuleEffect::Kind::jumps, text_at(verdict, NFTA_VERDICT_CHAIN)};
      case NFT_GOTO:
        return {RuleEffect::Kind::goes_to, text_at(verdict, NFTA_VERDICT_CHAIN)};
      default:
        return {RuleEffect::Kind::passes};
    }
  }

  static RawBytes value_at(RawBytes data, int attribute) {
    return netns::find_attribute(netns::find_attribute(data, attribute), NFTA_DATA_VALUE);
  }

  bool goes_on(const std::string& name, RawBytes data) {
    if (name == "meta") {
      return load_meta(number_at(data, NFTA_META_KEY));
    }
    if (name == "payload") {
      return load_payload(number_at(data, NFTA_PAYLOAD_BASE), number_at(data, NFTA_PAYLOAD_OFFSET));
    }
    if (name == "bitwise") {
      const RawBytes mask = value_at(data, NFTA_BITWISE_MASK);
      for (std::size_t index = 0; index < std::min(mask.size(), register_.size()); ++index) {
        register_.at(index) &= mask[index];
      }
      return true;
    }
    if (name == "cmp") {
      return compare(number_at(data, NFTA_CMP_OP), value_at(data, NFTA_CMP_DATA));
    }
    if (name == "match") {
      return extension_matches(text_at(data, NFTA_MATCH_NAME), netns::find_attribute(data, NFTA_MATCH_INFO));
    }
    return name == "counter" || name == "log" || name == "immediate";
  }

  bool store(RawBytes bytes) {
    register_ = {};
    std::ranges::copy(bytes.first(std::min(bytes.size(), register_.size())), register_.begin());
    return true;
  }

  bool load_meta(std::uint32_t key) {
    const std::string link = netns::link_name(tenant_);
    return (key == NFT_META_IIFNAME && store(std::as_bytes(std::span(link)))) ||
           (key == NFT_META_L4PROTO && store(netns::bytes_of(std::uint8_t{IPPROTO_TCP}))) ||
           (key == NFT_META_NFPROTO && store(netns::bytes_of(std::uint8_t{NFPROTO_IPV4})));
  }

  bool load_payload(std::uint32_t base, std::uint32_t offset) {
    // The IPv4 header, in which the protocol is the tenth byte, and the start of TCP's.
    const std::array<std::uint32_t, 5> network{0, 0, htonl(std::uint32_t{IPPROTO_TCP} << 16U),
                                               htonl(tenant_.bits), htonl(distant_host.bits)};
    const std::array<std::uint16_t, 2> ports{htons(sample_source_port), htons(sample_port)};
    const RawBytes header =
        base == NFT_PAYLOAD_NETWORK_HEADER ? netns::bytes_of(network) : netns::bytes_of(ports);
    return base != NFT_PAYLOAD_LL_HEADER && offset < header.size() && store(header.subspan(offset));
  }

  [[nodiscard]] bool compare(std::uint32_t operation, RawBytes value) const {
    const int order =
        value.empty() ? 0
                      : std::memcmp(register_.data(), value.data(), std::min(value.size(), register_.size()));
    // In the order of NFT_CMP_EQ and the five after it.
    const std::array results{order == 0, order != 0, order<0, order <= 0, order> 0, order >= 0};
    return operation < results.size() && results.at(operation);
  }

  netns::Address tenant_;
  std::array<std::byte, NFT_REG_SIZE> register_{};
};

}  // namespace

std::optional<Interceptor> find_legacy_interceptor(netns::Address tenant) {
  for (const std::string name : {"mangle", "nat"}) {
    const auto table = read_legacy_table(name);
    if (table && is_intercepted(std::to_string(table->info.hook_entry[NF_INET_PRE_ROUTING]),
                                [&entries = table->entries, tenant](const std::string& offset) {
                                  return legacy_chain(entries, std::stoul(offset), tenant);
                                })) {
      return Interceptor{"", name, "PREROUTING", name != "nat"};
    }
  }
  return std::nullopt;
}

std::optional<Interceptor> find_nftables_interceptor(netns::Address tenant) {
  const netns::NetfilterSocket socket;
  for (const std::uint8_t family : std::array<std::uint8_t, 2>{NFPROTO_IPV4, NFPROTO_INET}) {
    std::vector<Interceptor> hooked;
    dump_nftables(socket, nftables_query(NFT_MSG_GETCHAIN, family), [&](RawBytes chain) {
      const std::string table = text_at(chain, NFTA_CHAIN_TABLE);
      if (has_number(netns::find_attribute(chain, NFTA_CHAIN_HOOK), NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING) &&
          !table.starts_with(netns::table_prefix)) {
        hooked.push_back({family == NFPROTO_INET ? "inet" : "ip", table, text_at(chain, NFTA_CHAIN_NAME),
                          text_at(chain, NFTA_CHAIN_TYPE) != "nat"});
      }
    });
    for (const Interceptor& start : hooked) {
      const auto read = [&](const std::string& chain) {
        std::vector<RuleEffect> effects;
        dump_nftables(socket,
                      nftables_query(NFT_MSG_GETRULE, family)
                          .put(NFTA_RULE_TABLE, start.table)
                          .put(NFTA_RULE_CHAIN, chain),
                      [&](RawBytes rule) { effects.push_back(RuleMachine(tenant).run(rule)); });
        return effects;
      };
      if (is_intercepted(start.chain, read)) {
        return start;
      }
    }
  }
  return std::nullopt;
}

}  // namespace ranchshim::shim::doctor
