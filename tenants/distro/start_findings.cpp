#include "tenants/distro/start_findings.h"

#include "tenants/distro/command_line.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

// Quoted only where it must be, since people read these commands.
std::string shell_word(const sys::Path& path) {
  const bool is_plain = std::ranges::all_of(path.native(), [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("/._-").find(letter) != std::string_view::npos;
  });
  return is_plain ? path.native() : shell_quoted(path.native());
}

// What the entrypoint of Rancher 2.6.4 does, with whatever is in the way set aside.
std::string steps_to_link(const EtcdRules& rules, const Datastore& datastore, const sys::Path& data) {
  const sys::Path link = rules.places.front().lexically_relative(data_mount_point);
  const std::string make_room = datastore.etcd_path_is_taken
                                    ? fmt::format("mv -T {0} {0}.unused", shell_word(link))
                                    : fmt::format("mkdir -p {}", shell_word(link.parent_path()));
  return fmt::format("with the tenant stopped, run: cd {} && {} && ln -s {} {} && printf default >{}",
                     shell_word(datastore.volume), make_room,
                     shell_word(sys::rebase(data, datastore.volume, data_mount_point)), shell_word(link),
                     shell_word(data.lexically_relative(datastore.volume) / "name"));
}

bool is_in_cluster_dir(const Profile& profile, const Datastore& datastore, const sys::Path& data) {
  return sys::is_within(sys::rebase(data, datastore.volume, data_mount_point), profile.cluster_dir);
}

Finding explain_missed_etcd(const Profile& profile, const EtcdRules& rules, const Datastore& datastore) {
  const sys::Path& data = datastore.etcd.value();
  const std::string cause =
      datastore.empty_etcd
          ? fmt::format("the empty {} hides the etcd data in {}", *datastore.empty_etcd, data)
          : fmt::format("it does not look for the etcd data in {}", data);
  std::string hint;
  if (rules.is_embedded) {
    hint = steps_to_link(rules, datastore, data);
  } else if (datastore.empty_etcd && !is_in_cluster_dir(profile, datastore, data)) {
    hint =
        fmt::format("with the tenant stopped, run: mv -T {0} {0}.unused", shell_word(*datastore.empty_etcd));
  } else {
    hint = "run the newer Rancher that wrote it; to go back, restore a backup from before the upgrade";
  }
  return {fmt::format("{} would start empty: {}", rules.program, cause), hint, true};
}

// Which one is newer says nothing: an upgrade that started empty has written the newer.
Finding explain_second_etcd(const EtcdRules& rules, const Datastore& datastore) {
  const sys::Path& second = datastore.second_etcd.value();
  std::string hint = "delete neither until you know which has your clusters";
  if (rules.is_embedded && !datastore.etcd_is_missed) {
    hint += ". If Rancher came up empty after an upgrade, they are in the second: " +
            steps_to_link(rules, datastore, second);
  }
  return {fmt::format("{} holds etcd data, and {} also holds etcd data, which {} does not read",
                      datastore.etcd.value(), second, rules.program),
          hint};
}

// A reset tells etcd a loopback address, and the etcd of Rancher 2.5 has never had another.
bool is_loopback(std::string_view address) {
  return address.starts_with("127.") || address == "[::1]" || address == "localhost";
}

// With several servers, this one is the member that it was last told to be.
const EtcdMember* local_member(const Datastore& datastore) {
  const std::vector<EtcdMember>& members = datastore.etcd_members;
  const auto told = std::ranges::find(members, datastore.etcd_address, &EtcdMember::address);
  if (told != members.end()) {
    return &*told;
  }
  return members.size() == 1 ? &members.front() : nullptr;
}

bool is_member_at(const Datastore& datastore, const std::optional<std::string>& address) {
  return std::ranges::find(datastore.etcd_members, address, &EtcdMember::address) !=
         datastore.etcd_members.end();
}

std::optional<Finding> judge_address(const Profile& profile, const Datastore& datastore,
                                     const NextStart& start) {
  if (is_member_at(datastore, start.address)) {
    return std::nullopt;
  }
  const std::string reset = fmt::format(
      "run this tenant once with the command \"{} server --cluster-reset\", which keeps the data "
      "(before Kubernetes {} that needs one more step, which the run prints)",
      profile.distribution, to_string(first_k3s_that_moves_etcd));
  const EtcdMember* const member = local_member(datastore);
  const auto old = member != nullptr ? member->address : datastore.etcd_address;
  const bool is_known = old && !old->empty() && !is_loopback(*old);
  if (is_known && old != start.address) {
    return Finding{
        fmt::format("cannot start etcd from {}: it is a member at {}, and the tenant's address "
                    "would be {}",
                    datastore.etcd.value(), *old, start.address.value_or("a new one")),
        fmt::format("if nothing else uses that address, set network.address = \"{}\"; or {}", *old, reset),
        true, "network.address"};
  }
  if (!is_known && start.is_first) {
    return Finding{fmt::format("the etcd in {} is tied to the address that it had before; at any other, it "
                               "loops on \"not a member\"",
                               datastore.etcd.value()),
                   fmt::format("set network.address to the old address; or {}", reset)};
  }
  return std::nullopt;
}

Finding explain_reset_flag(const sys::Path& flag, bool is_fatal) {
  const std::string cause =
      fmt::format("{} is left from a cluster reset that no normal start has followed", flag);
  if (is_fatal) {
    return {cause + "; the reset at this start will fail because of it",
            fmt::format("with the tenant stopped, or from another container that has its volume, run: rm {}",
                        shell_word(flag))};
  }
  return {cause + "; this start removes it"};
}

}  // namespace

std::vector<Finding> judge_start(const Profile& profile, const EtcdRules& rules, const Datastore& datastore,
                                 const NextStart& start) {
  std::vector<Finding> findings = datastore.findings;
  if (datastore.second_etcd) {
    findings.push_back(explain_second_etcd(rules, datastore));
  }
  if (datastore.etcd_is_missed) {
    findings.push_back(explain_missed_etcd(profile, rules, datastore));
    return findings;
  }
  if (!rules.is_embedded) {
    return findings;
  }
  const bool resets = rules.resets_at_every_start || start.resets;
  if (datastore.reset_flag) {
    findings.push_back(explain_reset_flag(*datastore.reset_flag, resets && !start.clears_reset_flag));
  }
  if (auto finding = datastore.etcd && !resets ? judge_address(profile, datastore, start) : std::nullopt) {
    findings.push_back(std::move(*finding));
  }
  return findings;
}

std::optional<Finding> explain_manual_move(const Profile& profile, const Datastore& datastore,
                                           std::string_view tenant, const std::string& address) {
  const EtcdMember* const member = local_member(datastore);
  if (member == nullptr || is_member_at(datastore, address)) {
    return std::nullopt;
  }
  const sys::Path tls = profile.cluster_dir / "server/tls/etcd";
  const std::string keep =
      is_loopback(member->address)
          ? ""
          : fmt::format("start again with network.address = \"{}\"; or ", member->address);
  return Finding{
      fmt::format(
          "etcd is a member at {}, and before Kubernetes {} a cluster reset does not move it to {}, but "
          "loops on \"not a member\"",
          member->address, to_string(first_k3s_that_moves_etcd), address),
      fmt::format("{}while it loops, run: ranchshim exec {} -- etcdctl --endpoints=https://127.0.0.1:2379 "
                  "--cacert={} --cert={} --key={} member update {} --peer-urls=https://{}:2380",
                  keep, tenant, shell_word(tls / "server-ca.crt"), shell_word(tls / "client.crt"),
                  shell_word(tls / "client.key"), member->id, address)};
}

}  // namespace ranchshim::tenants
