// The checks for foreign rules that drop or take a tenant's packets. No accept in a tenant's own table can
// override those.
#include "netns/names.h"
#include "shim/doctor/checks/checks.h"
#include "shim/doctor/kernel/interception.h"
#include "shim/doctor/kernel/modules.h"
#include "shim/doctor/kernel/ruleset.h"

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

// Replies come in by another link, so they are known by the address that opened the connection.
std::string exemption_from(const Interceptor& found, netns::Subnet tenants) {
  if (found.family.empty() || (found.family == "ip" && found.chain == "PREROUTING" &&
                               (found.table == "nat" || found.table == "mangle"))) {
    const std::string insert =
        fmt::format("iptables-{} -t {} -I PREROUTING", found.family.empty() ? "legacy" : "nft", found.table);
    const std::string replies =
        fmt::format(" && {} -m conntrack --ctorigsrc {} -j RETURN", insert, to_string(tenants));
    return fmt::format("{} -i {}+ -j RETURN{}", insert, netns::link_prefix,
                       found.sees_replies ? replies : "");
  }
  const std::string insert = fmt::format("insert rule {} {} {}", found.family, found.table, found.chain);
  const std::string replies = fmt::format("; {} ct original ip saddr {} return", insert, to_string(tenants));
  return fmt::format(R"(nft '{} iifname "{}*" return{}')", insert, netns::link_prefix,
                     found.sees_replies ? replies : "");
}

}  // namespace

Verdict check_mesh_redirect(const Subject& subject) {
  const netns::ClaimRequest& claims = subject.dry_runs.front().reservation.claims;
  const netns::Subnet addresses = claims.address ? netns::Subnet{*claims.address} : claims.pool;
  auto found = find_legacy_interceptor(addresses.base);
  // A launch has loaded the module or is about to, and finding out can take longer than the launch.
  if (!found && (subject.occasion == Occasion::launch || presence_of(nftables_module) == Presence::active)) {
    found = find_nftables_interceptor(addresses.base);
  }
  if (!found) {
    return ok("no rule hands tenants' outbound TCP to a proxy in this network namespace");
  }
  return warn(
      fmt::format("the chain {} of the table {} hands a tenant's outbound TCP to a local proxy, as a service "
                  "mesh's sidecar does: those connections will hang",
                  found->chain, found->table),
      fmt::format("keep the pod out of the mesh; or in the pod, once the mesh has made its rules, run `{}`",
                  exemption_from(*found, addresses)));
}

Verdict check_forward_drop(const Subject& /*subject*/) {
  std::vector<Verdict> verdicts{ok("no firewall's policy drops tenants' packets in this network namespace")};
  std::ranges::transform(nftables_tables(), std::back_inserter(verdicts), judge_table);
  std::ranges::transform(legacy_tables(), std::back_inserter(verdicts), judge_table);
  return worst_of(verdicts);
}

}  // namespace ranchshim::shim::doctor
