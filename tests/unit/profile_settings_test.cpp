// Choosing a profile, and the settings that it generates.
#include <catch2/catch.hpp>
#include <set>

#include "tenants/distro/generate.h"
#include "tests/unit/scratch.h"

namespace ranchshim::tenants {
namespace {

using Catch::Contains;
using test::error_of;
using Words = std::vector<std::string>;

struct Case {
  std::string_view profile = "k3s";
  KubernetesConfig config;
  UserSettings own;
  TenantFacts facts;

  void config_yaml(std::string_view text) {
    own.has_config_yaml = true;
    own.files.add_file(text, "config.yaml");
  }

  void limit_cpu(std::uint64_t millicores) {
    facts.cpu_limit = {millicores};
    facts.node_cpu = {8000};
  }

  [[nodiscard]] GeneratedSettings generate() const {
    return generate_settings(profile_named(profile), config, own, facts);
  }

  // Reads the generated text back in k3s's order: config.yaml, the user's drop-ins, ours.
  [[nodiscard]] Words read(std::string_view key, std::string_view user_drop_in = {}) const {
    DistroSettings settings = own.has_config_yaml ? own.files : DistroSettings{};
    for (const SettingsFile& file : generate().files) {
      if (file.path.has_parent_path()) {
        settings.add_file(std::exchange(user_drop_in, {}), "drop-in");
      }
      settings.add_file(to_settings_file(file.settings), "generated");
    }
    settings.add_file(user_drop_in, "drop-in");
    Words words;
    for (const DistroSettings::Value& value : settings.all(key)) {
      words.push_back(value.text);
    }
    return words;
  }

  [[nodiscard]] Words file_names() const {
    Words names;
    for (const SettingsFile& file : generate().files) {
      names.push_back(file.path);
    }
    return names;
  }

  [[nodiscard]] std::string error() const {
    return error_of([&] { return generate(); });
  }
};

TEST_CASE("auto goes by the command's name") {
  const auto [command, expected] = GENERATE(table<Words, std::string>({
      {{"entrypoint.sh", "--k8s-mode=embedded"}, "rancher"},
      {{"/usr/bin/entrypoint.sh"}, "rancher"},
      {{"tini", "--", "rancher"}, "rancher"},
      {{"/usr/bin/env", "A=b", "/bin/k3s", "server"}, "k3s"},
      {{"rke2", "agent"}, "rke2"},
      {{"etcd", "k3s"}, "none"},
      {{"sh", "-c"}, "none"},
      {{"sh", "-c", "exec k3s server"}, "k3s"},
      {{"tini", "--", "bash", "-eo", "pipefail", "-c", "A=b '/opt/my bin/rke2' \\\n server\n"}, "rke2"},
      {{"sh", "-c", "k3s server; true"}, "none"},
      {{"sh", "-c", "k3s server \"$FLAGS\""}, "none"},
      {{"sh", "-c", "k3s 'server"}, "none"},
      {Words{}, "none"},
  }));
  CHECK(profile_for_command(command).name == expected);
}

TEST_CASE("only the subcommand makes an agent") {
  const Profile& k3s = profile_named("k3s");
  CHECK(role_of(k3s, Words{"k3s", "--debug", "agent"}) == Role::agent);
  CHECK(role_of(k3s, Words{"k3s", "server", "--egress-selector-mode", "agent"}) == Role::server);
  CHECK(role_of(profile_named("rancher"), Words{"entrypoint.sh", "agent"}) == Role::server);
}

TEST_CASE("a user with no config.yaml gets a plain one, which Rancher 2.5 reads") {
  Case tenant;
  CHECK(tenant.file_names() == Words{"config.yaml"});
  CHECK_THAT(to_settings_file(tenant.generate().files.at(0).settings), !Contains("+"));
  CHECK(tenant.read("kube-proxy-arg") == Words{"conntrack-max-per-core=0"});
}

TEST_CASE("leader election is set alike for all three components") {
  const char* key =
      GENERATE("kube-controller-manager-arg", "kube-scheduler-arg", "kube-cloud-controller-manager-arg");
  Case tenant;
  const Words relaxed{"leader-elect-lease-duration=60s", "leader-elect-renew-deadline=50s",
                      "leader-elect-retry-period=5s"};
  CHECK(tenant.read(key) == Words{"leader-elect=false"});
  SECTION("a server that may have peers") {
    tenant.facts.may_have_peers = true;
    CHECK(tenant.read(key) == relaxed);
  }
  SECTION("a server on a shared datastore") {
    tenant.own.arguments = {"server", "--datastore-endpoint=https://192.0.2.1"};
    CHECK(tenant.read(key) == relaxed);
  }
  tenant.config.leader_election = LeaderElection::relaxed;
  CHECK(tenant.read(key) == relaxed);
  tenant.config.leader_election = LeaderElection::off;
  CHECK(tenant.read(key) == Words{"leader-elect=false"});
  tenant.config.leader_election = LeaderElection::standard;
  CHECK(tenant.read(key).empty());
}

TEST_CASE("the user's config.yaml wins, and its lists are added to") {
  Case tenant;
  tenant.config.cluster_cidr = "10.1.0.0/16";
  tenant.config.config = {{"disable", SettingList{"traefik"}}, {"kube-proxy-arg", SettingList{"v=1", "a=b"}}};
  tenant.config_yaml(R"(
cluster-cidr: 10.2.0.0/16,fd00::/56
disable: servicelb
kube-proxy-arg: --v=4
kube-scheduler-arg: [leader-elect-lease-duration=20s]
)");
  CHECK(tenant.file_names() == Words{"config.yaml.d/zz-ranchshim.yaml"});
  CHECK(tenant.read("disable") == Words{"servicelb"});
  CHECK(tenant.read("kube-proxy-arg") == Words{"--v=4", "a=b", "conntrack-max-per-core=0"});
  // With our renew deadline, which is longer than that lease, the scheduler would not start.
  CHECK(tenant.read("kube-scheduler-arg") == Words{"leader-elect-lease-duration=20s"});
  CHECK(tenant.generate().inner_ranges == Words{"10.2.0.0/16", "fd00::/56", "10.43.0.0/16"});
}

TEST_CASE("a drop-in that replaces a list does not lose the generated entries") {
  constexpr std::string_view drop_in = "kube-proxy-arg: [v=4]";
  Case tenant;
  tenant.own.files.add_file(drop_in, "drop-in");
  CHECK(tenant.file_names() == Words{"config.yaml", "config.yaml.d/zz-ranchshim.yaml"});
  CHECK(tenant.read("kube-proxy-arg", drop_in) == Words{"v=4", "conntrack-max-per-core=0"});
}

TEST_CASE("the command line wins, also over keys that k3s would read as a list") {
  Case tenant;
  tenant.config.service_cidr = "10.1.0.0/16";
  tenant.facts.node_ports = "20010-20029";
  tenant.own.arguments = {"server", "--service-cidr", "10.2.0.0/16", "--service-node-port-range=1-9"};
  CHECK(tenant.read("service-cidr").empty());
  CHECK(tenant.read("kube-apiserver-arg").empty());
  CHECK(tenant.generate().overridden.at(0) == "service-cidr is left as the command line sets it");
}

TEST_CASE("the CPU beyond the limit is reserved, unless the user reserves some") {
  Case tenant;
  tenant.limit_cpu(1500);
  CHECK(tenant.read("kubelet-arg") == Words{"system-reserved=cpu=6500m"});
  tenant.config.config = {{"kubelet-arg", "kube-reserved=memory=1Gi"}};
  CHECK(tenant.read("kubelet-arg") == Words{"kube-reserved=memory=1Gi", "system-reserved=cpu=6500m"});
  tenant.config.config = {{"kubelet-arg", "kube-reserved=cpu=2"}};
  CHECK(tenant.read("kubelet-arg") == Words{"kube-reserved=cpu=2"});
  tenant.config.config = {};
  tenant.limit_cpu(9000);
  CHECK(tenant.read("kubelet-arg").empty());
}

TEST_CASE("snapshot minutes are spread over the hour, and stay put") {
  std::set<Words> schedules;
  Case tenant;
  for (int number = 0; number < 30; ++number) {
    tenant.facts.seed = fmt::format("rancher-{}", number);
    schedules.insert(tenant.read("etcd-snapshot-schedule-cron"));
  }
  CHECK(schedules.size() >= 20);
  CHECK(schedules.contains(tenant.read("etcd-snapshot-schedule-cron")));
}

TEST_CASE("a k3s server without an agent advertises its published port") {
  Case tenant;
  tenant.limit_cpu(500);
  tenant.config.agent = false;
  tenant.config.advertise_address = "192.0.2.10";
  tenant.config.tls_san = {"acme.example.com"};
  tenant.facts.node_addresses = {"192.0.2.10"};
  tenant.facts.api_host_port = 20000;
  CHECK(tenant.read("disable-agent") == Words{"true"});
  CHECK(tenant.read("egress-selector-mode") == Words{"cluster"});
  CHECK(tenant.read("advertise-port") == Words{"20000"});
  CHECK(tenant.read("tls-san") == Words{"acme.example.com", "192.0.2.10"});
  CHECK(tenant.read("kubelet-arg").empty());
}

TEST_CASE("RKE2 can advertise only its own port") {
  Case tenant;
  tenant.profile = "rke2";
  tenant.config.advertise_address = "192.0.2.10";
  tenant.facts.api_host_port = 20000;
  CHECK_THAT(tenant.error(), Contains("always advertises port 6443"));
  tenant.facts.api_host_port = 6443;
  CHECK(tenant.read("advertise-address") == Words{"192.0.2.10"});
  CHECK(tenant.read("advertise-port").empty());
}

TEST_CASE("register-node=false is refused wherever it is set") {
  const auto [profile, remedy] = GENERATE(table<std::string_view, std::string>(
      {{"k3s", "kubernetes.agent = false"}, {"rke2", "CriticalAddonsOnly"}, {"rancher", "keep the agent"}}));
  Case tenant;
  tenant.profile = profile;
  SECTION("passed through") {
    tenant.config.config = {{"kubelet-arg+", SettingList{"--register-node=False"}}};
    CHECK_THAT(tenant.error(), Contains("in kubernetes.config") && Contains(remedy));
  }
  SECTION("in a file") {
    tenant.config_yaml("kubelet-arg:\n- register-node=0");
    CHECK_THAT(tenant.error(), Contains("in config.yaml") && Contains(remedy));
    tenant.own.files.add_file("kubelet-arg+: register-node", "drop-in");
    CHECK(tenant.error() == "no error");
  }
  SECTION("on the command line") {
    tenant.own.arguments = {"server", "--kubelet-arg", "--register-node=false"};
    CHECK_THAT(tenant.error(), Contains("in the command line") && Contains(remedy));
  }
}

TEST_CASE("an agent gets no server settings") {
  Case tenant;
  tenant.facts.role = Role::agent;
  CHECK(tenant.generate().files.at(0).settings ==
        SettingMap{{"kube-proxy-arg", SettingList{"conntrack-max-per-core=0"}}});
  tenant.config.tls_san = {"acme.example.com"};
  CHECK_THAT(tenant.error(), Contains("for a server"));
}

TEST_CASE("a settings file that cannot be read is an error with its place") {
  const auto error = [](std::string_view text) {
    return error_of([&] { DistroSettings().add_file(text, "f"); });
  };
  CHECK_THAT(error("a: 1\n b: 2\n"), Contains("f:2"));
  CHECK_THAT(error("- a"), Contains("not a mapping"));
  CHECK_THAT(error("a: &loop [*loop]"), Contains("too deep"));
  CHECK_THAT(error("a: \xff"), Contains("UTF-8"));
  CHECK(error("# nothing\n") == "no error");
}

}  // namespace
}  // namespace ranchshim::tenants
