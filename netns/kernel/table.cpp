#include "netns/kernel/table.h"

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include "sys/error.h"

namespace ranchshim::netns {
namespace {

Message nft_message(unsigned type, unsigned flags = 0) {
  return {NFNL_SUBSYS_NFTABLES << 8U | type, flags};
}

// All or nothing. Returns an errno, or 0.
int commit(const NetfilterSocket& netfilter, const std::vector<Message>& messages) {
  std::vector<std::byte> batch;
  const auto append = [&](const Message& message) {
    batch.insert(batch.end(), message.bytes().begin(), message.bytes().end());
  };
  append({NFNL_MSG_BATCH_BEGIN, 0, NFNL_SUBSYS_NFTABLES});
  for (const Message& message : messages) {
    append(message);
  }
  append({NFNL_MSG_BATCH_END, 0, NFNL_SUBSYS_NFTABLES});
  return netfilter.request(batch);
}

Message new_chain(const std::string& table, const Chain& chain) {
  Message message = nft_message(NFT_MSG_NEWCHAIN, NLM_F_CREATE);
  message.put(NFTA_CHAIN_TABLE, table).put(NFTA_CHAIN_NAME, chain.name);
  if (const auto& hook = chain.hook) {
    message.put(NFTA_CHAIN_TYPE, hook->type == Hook::Type::nat ? "nat" : "filter");
    message.nest(NFTA_CHAIN_HOOK, [&] {
      message.put(NFTA_HOOK_HOOKNUM, static_cast<std::uint32_t>(hook->point));
      message.put(NFTA_HOOK_PRIORITY, static_cast<std::uint32_t>(hook->priority));
    });
  }
  return message;
}

void add_rules(const std::string& table, const Chain& chain, std::vector<Message>& messages) {
  for (const Rule& rule : chain.rules) {
    messages.push_back(nft_message(NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND));
    messages.back().put(NFTA_RULE_TABLE, table).put(NFTA_RULE_CHAIN, chain.name);
    messages.back().put(NFTA_RULE_EXPRESSIONS | NLA_F_NESTED, rule.expressions());
  }
}

std::uint64_t packets_in(std::span<const std::byte> expressions) {
  std::uint64_t packets = 0;
  while (!expressions.empty()) {
    const auto expression = find_attribute(expressions, NFTA_LIST_ELEM);
    if (std::ranges::equal(find_attribute(expression, NFTA_EXPR_NAME), std::as_bytes(std::span("counter")))) {
      for (const std::byte byte :
           find_attribute(find_attribute(expression, NFTA_EXPR_DATA), NFTA_COUNTER_PACKETS)) {
        packets = packets << 8U | std::to_integer<std::uint64_t>(byte);
      }
      break;
    }
    expressions = expressions.subspan(std::min(expressions.size(), expression.size() + sizeof(nlattr)));
  }
  return packets;
}

std::vector<Message> new_table(const std::string& name, std::uint32_t flags,
                               const std::vector<Chain>& chains) {
  std::vector<Message> messages;
  messages.push_back(nft_message(NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL));
  messages.back().put(NFTA_TABLE_NAME, name).put(NFTA_TABLE_FLAGS, flags);
  for (const Chain& chain : chains) {
    messages.push_back(new_chain(name, chain));
  }
  for (const Chain& chain : chains) {
    add_rules(name, chain, messages);
  }
  return messages;
}

std::string hint_for(int code) {
  switch (code) {
    case EPERM:
      return "run ranchshim as root, in a container that is privileged";
    case E2BIG:
      return "the kernel allows 1,024 chains on a hook: run fewer tenants in this network namespace";
    case ENOENT:
    case EOPNOTSUPP:
      return "load the kernel modules nf_tables, nft_chain_nat, nft_nat, nft_masq, nft_ct and nft_fib_ipv4 "
             "on the node; network.max_connections also needs nft_connlimit and nft_counter";
    default:
      return {};
  }
}

}  // namespace

Table::Table(const NetfilterSocket& netfilter, std::string name, const std::vector<Chain>& chains)
    : netfilter_(netfilter), name_(std::move(name)) {
  int code = commit(netfilter_, new_table(name_, NFT_TABLE_F_OWNER, chains));
  // Kernels have refused an unknown flag with either.
  if (code == EINVAL || code == EOPNOTSUPP) {
    monitor_.emplace();
    code = commit(netfilter_, new_table(name_, 0, chains));
  }
  require_created(code);
}

void Table::replace(const Chain& chain) const {
  std::vector<Message> messages{nft_message(NFT_MSG_DELRULE)};
  messages.back().put(NFTA_RULE_TABLE, name_).put(NFTA_RULE_CHAIN, chain.name);
  add_rules(name_, chain, messages);
  if (const int code = commit(netfilter_, messages); code != 0) {
    throw sys::Error::system(code, fmt::format("change the nftables table {}", name_), hint_for(code));
  }
}

std::uint64_t Table::counted_packets(const std::string& chain) const {
  Message query = nft_message(NFT_MSG_GETRULE, NLM_F_DUMP);
  query.put(NFTA_RULE_TABLE, name_).put(NFTA_RULE_CHAIN, chain);
  std::uint64_t packets = 0;
  const int code = netfilter_.dump(query, [&](std::span<const std::byte> rule) {
    packets += packets_in(find_attribute(rule, NFTA_RULE_EXPRESSIONS));
  });
  if (code != 0) {
    throw sys::Error::system(code, fmt::format("read the nftables table {}", name_));
  }
  return packets;
}

std::optional<int> Table::alarm() const {
  return monitor_ ? std::optional(monitor_->fd()) : std::nullopt;
}

bool Table::restore(const std::vector<Chain>& chains) const {
  monitor_.value().discard();
  if (has_table(netfilter_, name_)) {
    return false;
  }
  require_created(commit(netfilter_, new_table(name_, 0, chains)));
  return true;
}

void Table::require_created(int code) const {
  if (code != 0) {
    throw sys::Error::system(code, fmt::format("create the nftables table {}", name_), hint_for(code));
  }
}

Table::~Table() {
  try {
    remove_table(netfilter_, name_);
  } catch (const std::exception&) {
    // It ends with the socket, or is swept at the next start.
  }
}

bool has_table(const NetfilterSocket& netfilter, const std::string& name) {
  const int code = netfilter.request(nft_message(NFT_MSG_GETTABLE).put(NFTA_TABLE_NAME, name).bytes());
  if (code != 0 && code != ENOENT) {
    // EINVAL is what a kernel without nf_tables answers.
    throw sys::Error::system(code, fmt::format("look for the nftables table {}", name),
                             hint_for(code == EINVAL ? EOPNOTSUPP : code));
  }
  return code == 0;
}

void remove_table(const NetfilterSocket& netfilter, const std::string& name) {
  const int code = commit(netfilter, {nft_message(NFT_MSG_DELTABLE).put(NFTA_TABLE_NAME, name)});
  if (code != 0 && code != ENOENT) {
    throw sys::Error::system(code, fmt::format("remove the nftables table {}", name),
                             code == EPERM ? "a live process owns it: `nft list tables` names that" : "");
  }
}

}  // namespace ranchshim::netns
