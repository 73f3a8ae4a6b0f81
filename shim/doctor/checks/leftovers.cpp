// The check for cgroups, links and tables that killed launchers left.
#include <fmt/format.h>

#include <set>

#include "cgroups/claim.h"
#include "cgroups/home.h"
#include "netns/claims/labels.h"
#include "netns/names.h"
#include "shim/doctor/checks/checks.h"
#include "shim/doctor/kernel/ruleset.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim::doctor {
namespace {

struct Leftovers {
  std::set<std::string> things;
  std::vector<std::string> commands;
};

void find_cgroups(const Subject& subject, Leftovers& found) {
  const auto home = cgroups::Home::find(subject.host.mounts);
  std::string folders;
  for (const cgroups::Hierarchy& hierarchy : home.hierarchies()) {
    for (const sys::Path& tree : cgroups::abandoned_trees(hierarchy)) {
      found.things.insert("cgroup " + tree.filename().native());
      folders += fmt::format(" '{}'", tree);
    }
  }
  if (!folders.empty()) {
    found.commands.push_back(fmt::format("find{} -depth -type d -delete", folders));
  }
}

void find_network(Leftovers& found) {
  // A launcher claims its address before it makes these and until it has removed them, so look at them first.
  const std::string links = sys::read_file("/proc/self/net/dev");
  const std::vector<FilterTable> tables = nftables_tables();
  std::set<std::string, std::less<>> live;
  for (const netns::Address address : netns::claimed_addresses()) {
    live.insert({netns::link_name(address), netns::table_name(address)});
  }
  for (const std::string_view word : sys::split(links, " :\n")) {
    if (word.starts_with(netns::link_prefix) && !live.contains(word)) {
      found.things.insert(fmt::format("link {}", word));
      found.commands.push_back(fmt::format("ip link delete {}", word));
    }
  }
  for (const FilterTable& table : tables) {
    if (table.name.starts_with(netns::table_prefix) && !live.contains(table.name)) {
      found.things.insert("table " + table.name);
      found.commands.push_back("nft delete table ip " + table.name);
    }
  }
}

}  // namespace

Verdict check_leftovers(const Subject& subject) {
  Leftovers found;
  find_cgroups(subject, found);
  find_network(found);
  if (found.things.empty()) {
    return ok("no dead tenant has left a cgroup, link or table here");
  }
  return warn(fmt::format("dead tenants left: {}", fmt::join(found.things, ", ")),
              fmt::format("start each again, which sweeps; or run `{}`", fmt::join(found.commands, "; ")));
}

}  // namespace ranchshim::shim::doctor
