#include "netns/kernel/conntrack.h"

#include <netinet/in.h>

#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/netlink.h>

#include "sys/error.h"
#include "sys/files.h"

namespace ranchshim::netns {
namespace {

using Attributes = std::span<const std::byte>;

constexpr unsigned conntrack_messages = NFNL_SUBSYS_CTNETLINK << 8U;

// Zero where the attribute is missing.
std::uint32_t number(Attributes attributes, int attribute) {
  std::uint32_t value = 0;
  for (const std::byte byte : find_attribute(attributes, attribute)) {
    value = value << 8U | std::to_integer<std::uint32_t>(byte);
  }
  return value;
}

TrackedFlow parse_flow(Attributes entry) {
  const Attributes original = find_attribute(entry, CTA_TUPLE_ORIG);
  const Attributes reply = find_attribute(entry, CTA_TUPLE_REPLY);
  const Attributes addresses = find_attribute(original, CTA_TUPLE_IP);
  const Attributes ports = find_attribute(original, CTA_TUPLE_PROTO);
  TrackedFlow flow;
  if (const auto protocol = number(ports, CTA_PROTO_NUM);
      protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) {
    flow.protocol = protocol == IPPROTO_TCP ? Protocol::tcp : Protocol::udp;
  }
  flow.client = {number(addresses, CTA_IP_V4_SRC)};
  flow.destination = {number(addresses, CTA_IP_V4_DST)};
  flow.destination_port = static_cast<Port>(number(ports, CTA_PROTO_DST_PORT));
  flow.server = {number(find_attribute(reply, CTA_TUPLE_IP), CTA_IP_V4_SRC)};
  flow.server_port = static_cast<Port>(number(find_attribute(reply, CTA_TUPLE_PROTO), CTA_PROTO_SRC_PORT));
  flow.answered = (number(entry, CTA_STATUS) & IPS_SEEN_REPLY) != 0;
  return flow;
}

// It always carries a tuple: a deletion without one would empty the table.
Message deletion_of(Attributes entry) {
  Message deletion(conntrack_messages | IPCTNL_MSG_CT_DELETE, 0);
  deletion.put(CTA_TUPLE_ORIG | NLA_F_NESTED, find_attribute(entry, CTA_TUPLE_ORIG));
  for (const int attribute : {CTA_ZONE, CTA_ID}) {
    if (const Attributes value = find_attribute(entry, attribute); !value.empty()) {
      deletion.put(attribute, value);
    }
  }
  return deletion;
}

}  // namespace

bool has_tracked_flows() {
  return sys::read_file_if_exists("/proc/sys/net/netfilter/nf_conntrack_count") != "0\n";
}

void forget_flows(const NetfilterSocket& netfilter, const std::function<bool(const TrackedFlow&)>& is_stale) {
  if (!has_tracked_flows()) {
    return;
  }
  std::vector<Message> deletions;
  const Message query(conntrack_messages | IPCTNL_MSG_CT_GET, NLM_F_DUMP);
  const int listed = netfilter.dump(query, [&](Attributes entry) {
    if (is_stale(parse_flow(entry))) {
      deletions.push_back(deletion_of(entry));
    }
  });
  if (listed != 0) {
    throw sys::Error::system(listed, "list the tracked connections",
                             "load the kernel module nf_conntrack_netlink on the node, or UDP clients that "
                             "keep sending may not find a restarted tenant");
  }
  for (const Message& deletion : deletions) {
    if (const int code = netfilter.request(deletion.bytes()); code != 0 && code != ENOENT) {
      throw sys::Error::system(code, "remove a tracked connection");
    }
  }
}

void forget_flows_of(const NetfilterSocket& netfilter, Address address) {
  forget_flows(netfilter, [address](const TrackedFlow& flow) {
    return flow.client == address || flow.server == address;
  });
}

}  // namespace ranchshim::netns
