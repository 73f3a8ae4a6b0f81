#include "netns/kernel/table_monitor.h"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "sys/error.h"

namespace ranchshim::netns {

TableMonitor::TableMonitor()
    : socket_(sys::check(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER),
                         "open a netfilter socket")) {
  const sockaddr_nl local{AF_NETLINK, 0, 0, 1U << (NFNLGRP_NFTABLES - 1U)};
  sys::check(::bind(fd(), reinterpret_cast<const sockaddr*>(&local), sizeof local),
             "listen for changes to nftables");
}

void TableMonitor::discard() const {
  while (::recv(fd(), nullptr, 0, 0) >= 0 || errno == ENOBUFS) {
  }
}

}  // namespace ranchshim::netns
