// What the firewall of this network namespace does to forwarded IPv4 packets. It is only read, and no
// module is loaded nor table created to read it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace ranchshim::shim::doctor {

struct FilterTable {
  enum class Kind { legacy, ip, inet };

  Kind kind = Kind::ip;
  std::string name;
  std::vector<std::string> chains{};
  // The chain on the forward hook whose policy is drop, if any.
  std::string dropping_chain{};
  // Whether some rule picks out tenants' links by name.
  bool names_tenants_in = false;
  bool names_tenants_out = false;

  [[nodiscard]] bool has_chain(std::string_view chain) const {
    return std::ranges::find(chains, chain) != chains.end();
  }
  [[nodiscard]] bool is_firewalld() const { return name == "firewalld" || has_chain("FORWARD_direct"); }
};

// Every nftables table that sees IPv4, tenants' own among them.
std::vector<FilterTable> nftables_tables();
// iptables-legacy's filter table, if it is in use.
std::vector<FilterTable> legacy_tables();

}  // namespace ranchshim::shim::doctor
