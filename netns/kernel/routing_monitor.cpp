#include "netns/kernel/routing_monitor.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <linux/filter.h>
#include <linux/netconf.h>
#include <linux/rtnetlink.h>

#include <cstddef>

#include "sys/error.h"

namespace ranchshim::netns {
namespace {

// Classic BPF. It loads numbers in network byte order, while netlink has all but addresses in the host's.
using Instructions = std::vector<sock_filter>;

sock_filter instruction(unsigned code, std::size_t operand = 0, std::size_t skip_if_false = 0) {
  return {static_cast<std::uint16_t>(code), 0, static_cast<std::uint8_t>(skip_if_false),
          static_cast<std::uint32_t>(operand)};
}

Instructions load_field(unsigned width, std::size_t offset) {
  return {instruction(BPF_LD | width | BPF_ABS, sizeof(nlmsghdr) + offset)};
}

// The kernel finds the attribute. Where it is missing, this loads the message's type and flags instead.
Instructions load_attribute(std::size_t header_size, unsigned attribute) {
  return {instruction(BPF_LD | BPF_IMM, NLMSG_SPACE(header_size)), instruction(BPF_LDX | BPF_IMM, attribute),
          instruction(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_NLATTR)),
          instruction(BPF_MISC | BPF_TAX), instruction(BPF_LD | BPF_W | BPF_IND, sizeof(nlattr))};
}

// Passes a message of this type, or of the RTM_DEL* that follows it, where `load` gives `value`.
void pass_if(Instructions& program, std::uint16_t new_type, const Instructions& load, std::uint32_t value) {
  program.push_back(instruction(BPF_LD | BPF_H | BPF_ABS, offsetof(nlmsghdr, nlmsg_type)));
  program.push_back(instruction(BPF_ALU | BPF_AND | BPF_K, htons(0xfffe)));
  program.push_back(instruction(BPF_JMP | BPF_JEQ | BPF_K, htons(new_type), load.size() + 2));
  program.insert(program.end(), load.begin(), load.end());
  program.push_back(instruction(BPF_JMP | BPF_JEQ | BPF_K, value, 1));
  program.push_back(instruction(BPF_RET | BPF_K, sizeof(nlmsghdr)));
}

void attach_filter(int socket, const RoutingInterest& interest) {
  const auto as_loaded = [](int index) { return htonl(static_cast<std::uint32_t>(index)); };
  const Instructions settings_link = load_attribute(sizeof(netconfmsg), NETCONFA_IFINDEX);
  Instructions program;
  for (const int link : interest.links) {
    pass_if(program, RTM_NEWLINK, load_field(BPF_W, offsetof(ifinfomsg, ifi_index)), as_loaded(link));
    pass_if(program, RTM_NEWADDR, load_field(BPF_W, offsetof(ifaddrmsg, ifa_index)), as_loaded(link));
    pass_if(program, RTM_NEWNETCONF, settings_link, as_loaded(link));
  }
  pass_if(program, RTM_NEWNETCONF, settings_link, as_loaded(NETCONFA_IFINDEX_ALL));
  pass_if(program, RTM_NEWNETCONF, settings_link, as_loaded(interest.uplink));
  pass_if(program, RTM_NEWNEIGH, load_attribute(sizeof(ndmsg), NDA_DST), interest.peer.bits);
  pass_if(program, RTM_NEWROUTE, load_attribute(sizeof(rtmsg), RTA_DST), interest.peer.bits);
  pass_if(program, RTM_NEWROUTE, load_field(BPF_B, offsetof(rtmsg, rtm_dst_len)), 0);
  program.push_back(instruction(BPF_RET | BPF_K, 0));
  const sock_fprog filter{static_cast<std::uint16_t>(program.size()), program.data()};
  sys::check(::setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter),
             "filter the notices of changes to the network");
}

}  // namespace

RoutingMonitor::RoutingMonitor(const RoutingInterest& interest)
    : socket_(sys::check(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE),
                         "open a routing socket")),
      interest_(interest) {
  attach_filter(fd(), interest);
  sockaddr_nl local{AF_NETLINK, 0, 0, 0};
  for (const unsigned group : {RTNLGRP_LINK, RTNLGRP_NEIGH, RTNLGRP_IPV4_IFADDR, RTNLGRP_IPV6_IFADDR,
                               RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV4_NETCONF}) {
    local.nl_groups |= 1U << (group - 1U);
  }
  sys::check(::bind(fd(), reinterpret_cast<const sockaddr*>(&local), sizeof local),
             "listen for changes to the network");
}

bool RoutingMonitor::set_interest(const RoutingInterest& interest) {
  if (interest == interest_) {
    return false;
  }
  attach_filter(fd(), interest);
  interest_ = interest;
  return true;
}

void RoutingMonitor::discard() const {
  // A tenant can make notices without end.
  constexpr int most_notices = 256;
  for (int count = 0; count < most_notices && (::recv(fd(), nullptr, 0, 0) >= 0 || errno == ENOBUFS);
       ++count) {
  }
}

}  // namespace ranchshim::netns
