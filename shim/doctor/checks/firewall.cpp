// The check for a foreign firewall that drops forwarded packets. No accept in a tenant's own table can
// override that.
#include "netns/names.h"
#include "shim/doctor/checks/checks.h"
#include "shim/doctor/ruleset.h"

namespace ranchshim::shim::doctor {
namespace {

Verdict blocked_by(std::string_view owner, const std::string& command) {
  return warn(fmt::format("{} drops forwarded packets, and has no rule for tenants' links", owner),
              fmt::format("run `{}`", command));
}

Verdict judge_table(const FilterTable& table) {
  const std::string_view links = netns::link_prefix;
  // It rejects with a last rule instead of a policy, and lets DNATed connections in by itself.
  const bool is_firewalld = table.is_firewalld();
  if (is_firewalld && !table.names_tenants_in) {
    return blocked_by("firewalld",
                      fmt::format("firewall-cmd --permanent --zone=trusted --add-interface={}+ && "
                                  "firewall-cmd --reload",
                                  links));
  }
  if (is_firewalld || table.dropping_chain.empty() || (table.names_tenants_in && table.names_tenants_out)) {
    return ok({});
  }
  if (table.has_chain("ufw-user-forward")) {
    return blocked_by("ufw", fmt::format("ufw route allow in on {0}+ && ufw route allow out on {0}+", links));
  }
  const bool is_legacy = table.kind == FilterTable::Kind::legacy;
  if (is_legacy || (table.kind == FilterTable::Kind::ip && table.dropping_chain == "FORWARD")) {
    const bool is_docker = table.has_chain("DOCKER-USER");
    return blocked_by(is_docker ? "Docker's FORWARD policy" : "iptables' FORWARD policy",
                      fmt::format("{0} -I {1} -i {2}+ -j ACCEPT && {0} -I {1} -o {2}+ -j ACCEPT",
                                  is_legacy ? "iptables-legacy" : "iptables-nft",
                                  is_docker ? "DOCKER-USER" : "FORWARD", links));
  }
  const std::string chain = fmt::format("{} {} {}", table.kind == FilterTable::Kind::inet ? "inet" : "ip",
                                        table.name, table.dropping_chain);
  return blocked_by(
      "the nftables chain " + chain,
      fmt::format(R"(nft 'insert rule {0} iifname "{1}*" accept; insert rule {0} oifname "{1}*" accept')",
                  chain, links));
}

}  // namespace

Verdict check_forward_drop(const Subject& /*subject*/) {
  std::vector<Verdict> verdicts{ok("no firewall's policy drops tenants' packets in this network namespace")};
  std::ranges::transform(nftables_tables(), std::back_inserter(verdicts), judge_table);
  std::ranges::transform(legacy_tables(), std::back_inserter(verdicts), judge_table);
  return worst_of(verdicts);
}

}  // namespace ranchshim::shim::doctor
