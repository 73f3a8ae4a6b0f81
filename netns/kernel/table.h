// An nftables table for IPv4, written in one transaction.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "netns/kernel/netfilter.h"
#include "netns/kernel/rule.h"
#include "netns/kernel/table_monitor.h"

namespace ranchshim::netns {

struct Hook {
  // A filter chain sees every packet, a nat chain only the first of each connection.
  enum class Type { filter, nat };
  enum class Point { prerouting, input, forward, output, postrouting };  // in the kernel's order

  Type type = Type::filter;
  Point point = Point::input;
  int priority = 0;
};

struct Chain {
  std::string name;
  std::optional<Hook> hook;  // none: it is reached by a jump
  std::vector<Rule> rules;
};

class Table {
 public:
  // Where the kernel can (5.12), the table belongs to the socket: `nft flush ruleset` passes it by, and it
  // ends with the process. `netfilter` must outlive this object.
  Table(const NetfilterSocket& netfilter, std::string name, const std::vector<Chain>& chains);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table();

  // Gives a chain that it has other rules, all at once.
  void replace(const Chain& chain) const;
  // What the counters in a chain's rules have counted.
  [[nodiscard]] std::uint64_t counted_packets(const std::string& chain) const;

  // For a table that is not owned: readable when someone may have removed it.
  [[nodiscard]] std::optional<int> alarm() const;
  // Answers the alarm. True where the table was gone.
  [[nodiscard]] bool restore(const std::vector<Chain>& chains) const;

 private:
  void require_created(int code) const;

  const NetfilterSocket& netfilter_;
  std::string name_;
  std::optional<TableMonitor> monitor_;
};

bool has_table(const NetfilterSocket& netfilter, const std::string& name);
// If it is there.
void remove_table(const NetfilterSocket& netfilter, const std::string& name);

}  // namespace ranchshim::netns
