#include <catch2/catch.hpp>
#include <set>

#include "shim/cli/reports/dry_run_report.h"
#include "shim/launcher/diagnosis.h"
#include "shim/runtime/backoff.h"
#include "shim/runtime/messages.h"
#include "tenants/config/files.h"
#include "tenants/config/load.h"
#include "tenants/distro/ports.h"
#include "tenants/distro/signatures.h"
#include "tenants/spec/conflicts.h"
#include "tenants/spec/generated.h"
#include "tenants/spec/mounts.h"
#include "tests/unit/scratch.h"

namespace ranchshim::tenants {
namespace {

using Catch::Contains;
using test::error_of;
using namespace std::chrono_literals;

Host in_a_pod() {
  Host host;
  host.hostname = "pod-0";
  host.workdir = "/";
  host.runtime_dir = "/run/ranchshim";
  return host;
}

DryRun dry_run_of(std::string_view toml, const std::vector<Override>& overrides = {},
                  const Host& host = in_a_pod(), const std::optional<Identity>& record = {}) {
  const Config config = parse_config(toml, "t.toml", overrides);
  return dry_run(config, host, {choose_data_dir(config, host), record});
}

std::string report_of(std::string_view toml, const std::vector<Override>& overrides = {}) {
  return shim::dry_runs_as_json(std::array{dry_run_of(toml, overrides)});
}

constexpr std::string_view clean = R"(name = "acme"
[storage]
data_dir = "/srv/caf\u00e9 bar"
[network]
port_range = "20000-20099"
dns = ["192.0.2.53", "192.0.2.54"]
[network.publish]
https = 443
[resources]
memory = "4Gi"
cpu = "1500m"
pids = 8192
)";

TEST_CASE("a file as people save it gives the plan of a clean one") {
  const std::string untidy =
      "\xef\xbb\xbfname\t=\t'acme' # ours\r\n\r\nstorage.data_dir = '/srv//caf\xc3\xa9 bar/'\r\n"
      "resources = { memory = '4 GiB', cpu = 1.5, pids = '8192' }\r\n[network]\r\n\tport_range = '20000 - "
      "20099'\r\n"
      "dns = [\r\n'192.0.2.53',\r\n'192.0.2.54',\r\n]\r\npublish.https = { port = '443', protocol = 'TCP' }";
  CHECK(report_of(untidy) == report_of(clean));
  CHECK_THAT(report_of(clean), Contains("\"cpu\": \"1500m\"") && Contains("\"host_port\": 20000"));
}

TEST_CASE("--set reads its text as the key's type, and beats the file") {
  std::vector<Override> overrides;
  for (const char* assignment :
       {"name=acme", "storage.data_dir=/srv/caf\xc3\xa9 bar", "network.port_range=20000-20099",
        "network.dns=192.0.2.53,192.0.2.54", "network.publish.https=443", "resources.memory=4Gi",
        "resources.cpu=1.5", "resources.pids=8192"}) {
    overrides.push_back(parse_override(assignment));
  }
  CHECK(report_of("name = 'other'\nresources.memory = '1Gi'", overrides) == report_of(clean));
  CHECK(dry_run_of("", {parse_override("env.a.b=[1]")}).spec.workload.environment.at("a.b") == "[1]");
  CHECK(dry_run_of("", {parse_override(R"(command=["a,b", "c"])")}).spec.workload.command.size() == 2);
  CHECK_THAT(error_of([] { return dry_run_of("", {parse_override("resources.cpus=1")}); }),
             Contains("--set: resources.cpus: unknown key | did you mean \"resources.cpu\""));
  CHECK_THAT(error_of([] { return parse_override("memory"); }), Contains("not KEY=VALUE"));
}

TEST_CASE("a bad value is refused with its place and a remedy") {
  const auto [toml, expected] = GENERATE(table<std::string, std::string>({
      {"\n[netwrok]", "t.toml:2: netwrok: unknown key | did you mean \"network\"?"},
      {"[resources]\nname = 'a'", "did you mean \"name\"? It goes above the first [section]"},
      {"memory = '1Gi'", "did you mean \"resources.memory\"?"},
      {"name = 'Acme'", "t.toml:1: name: \"Acme\" is not a tenant name"},
      {"name = 'a'\nname = 'b'", "write each key and each [section] once"},
      {"command = 'k3s server'", "must be a list, not a string"},
      {"network = 5", "must be a table, not a number"},
      {"resources.memory = 4", "too small to run anything | did you mean 4Gi?"},
      {"resources = { memory = '1Gi', memory_reserved = '2Gi' }", "more than the limit of 1Gi"},
      {"storage.data_dir = 'acme'", "is not an absolute path"},
      {"storage.private = ['/proc/x']", "storage.private[0]: /proc/x cannot be made private"},
      {"storage.mounts = [{ source = '/a', target = '/var/lib' }]", "would cover the tenant's data"},
      {"storage.mounts = [{ source = '/a', target = '/b', readonly = true }]", "did you mean \"read_only\"?"},
      {"network.publish.a = 70000", "70000 is out of range"},
      {"network.publish = { a = 80, b = { port = 81, host_port = 80 } }", "t.toml:1: network.publish: "},
      {"health.check = 'http://rancher.example/'", "names are not looked up"},
      {"health.check = 'tcp://127.0.0.1'", "is not an address and a port"},
      {"health.check = { url = 'https://[::1]/', cert_file = '/a' }", "has no \"key_file\""},
      {"health.period = '0s'", "must be more than 0"},
      {"lifecycle.stop_timeout = 25", "is not a duration"},
      {"lifecycle.restart = 'yes'", "never, on-failure, always"},
      {"\xff\xfen", "UTF-16"},
      {"a = " + std::string(40, '[') + std::string(40, ']'), "nested more than 32 deep"},
  }));
  const std::string text = toml;
  CHECK_THAT(error_of([&] { return dry_run_of(text); }), Contains(expected));
}

TEST_CASE("a directory of tenant files leaves out backups and a ConfigMap's inner folders") {
  const test::Scratch scratch;
  for (const char* name : {"..2026/a.toml", "b.toml", "b.toml~", ".#b.toml", "b.toml.bak", "README"}) {
    scratch.write(name, "");
  }
  std::filesystem::create_symlink("..2026", scratch.path() / "..data");
  std::filesystem::create_symlink("..data/a.toml", scratch.path() / "a.toml");
  CHECK(tenant_files(std::array{scratch.path(), scratch.path() / "b.toml"}) ==
        std::vector{scratch.path() / "a.toml", scratch.path() / "b.toml"});
}

TEST_CASE("a tenant is in place when it has no name or its launcher is PID 1") {
  Host as_entrypoint = in_a_pod();
  as_entrypoint.is_pid_one = true;
  CHECK(dry_run_of("").spec.mounts.in_place);
  CHECK(dry_run_of("name = 'a'", {}, as_entrypoint).spec.hostname == "pod-0");
  CHECK(dry_run_of("name = 'a'").spec.mounts.data_dir == "/var/lib/ranchshim/a");
  CHECK(dry_run_of("name = 'a'").spec.hostname == "a");
}

TEST_CASE("a published port keeps its number when another is added before it") {
  Identity recorded;
  recorded.name = "default";
  recorded.address = netns::parse_address("198.18.0.9");
  recorded.range = {{20030, 20059}};
  recorded.ports = {{.name = "old", .port = 2, .host_port = 20030}};
  const netns::ClaimRequest claims =
      dry_run_of("[network]\nport_range = 'auto'\npublish = { added = 1, old = 2 }", {}, in_a_pod(), recorded)
          .reservation.claims;
  CHECK(foreseen_ports(claims).at(0).host_port == 20031);
  CHECK(foreseen_ports(claims).at(1).host_port == 20030);
  CHECK(claims.address == recorded.address);
}

TEST_CASE("tenants that cannot share a node are told apart from those that can") {
  const auto [first, second, expected] = GENERATE(table<std::string, std::string, std::string>({
      {"storage.data_dir = '/srv/a'", "storage.data_dir = '/srv/a/b'", "storage.data_dir"},
      {"network.address = '198.18.0.9'", "network.address = '198.18.0.9'", "network.address"},
      {"network.publish.a = 80", "network.publish.b = 80", "port 80 belongs to"},
      {"network.publish.a = 20050", "network.port_range = '20000-20099'", "port 20050 belongs to"},
      {"health.listen = ':9465'", "health.listen = '0.0.0.0:9465'", "health.listen"},
      {"health.listen = ':9465'", "health.listen = '127.0.0.1:9465'", "health.listen: port 9465 belongs to"},
      {"health.listen = ':20050'", "network.port_range = '20000-20099'", "health.listen: port 20050"},
      {"health.listen = '127.0.0.1:9465'", "health.listen = '127.0.0.2:9465'", ""},
      {"health.listen = '[::1]:9465'", "health.listen = '127.0.0.1:9465'", ""},
      {"health.listen = '[::1]:9465'", "health.listen = '[::1]:9465'", "health.listen"},
      {"health.listen = '[::1]:9465'", "health.listen = '[::]:9465'", "health.listen: port 9465 belongs to"},
      {"health.listen = '[::1]:9465'", "network.publish.a = 9465", "port 9465 belongs to"},
      {"health.listen = '[::1]:20050'", "network.port_range = '20000-20099'", "health.listen: port 20050"},
      {"health.listen = '[::1]:9465'", "health.listen = '0.0.0.0:9465'", ""},
      {"network.publish.a = 80", "network.publish.b = { port = 80, protocol = 'udp' }", ""},
  }));
  const auto errors =
      find_conflicts(std::array{dry_run_of("name = 'a'\n" + first), dry_run_of("name = 'b'\n" + second)});
  REQUIRE(errors.size() == (expected.empty() ? 0 : 1));
  CHECK_THAT(errors.empty() ? "" : errors.front().error.what(), Contains(expected));
}

TEST_CASE("meminfo shows the limit, but never more than the host has") {
  const std::string_view host =
      "MemTotal:  8000 kB\nMemFree:  5000 kB\nCached:  3000 kB\nHugePages_Total:  0\n";
  CHECK(limited_meminfo(host, {1024 * 1000}) ==
        "MemTotal:           1000 kB\nMemFree:            1000 kB\nCached:                0 "
        "kB\nHugePages_Total:  0\n");
  CHECK_FALSE(limited_meminfo(host, {1024 * 9000}));
}

TEST_CASE("a profile's checks follow its settings, and Rancher's need the API server too") {
  const auto urls = [](std::string_view toml) {
    std::string all;
    for (const Check& check : dry_run_of(fmt::format("name = 'a'\n{}", toml)).spec.health.checks) {
      all += fmt::format("{} {} ", check.url, check.cert_file.value_or("").parent_path());
    }
    return all;
  };
  CHECK(urls("command = ['entrypoint.sh']") ==
        "https://127.0.0.1:6443/readyz /var/lib/rancher/k3s/server/tls http://127.0.0.1:80/healthz  ");
  CHECK(urls("command = ['k3s', 'server', '--https-listen-port=7443', '--data-dir', '/var/lib/rancher/x']") ==
        "https://127.0.0.1:7443/readyz /var/lib/rancher/x/server/tls ");
  CHECK_THAT(urls("command = ['rke2', 'server', '--https-listen-port=7443']"), Contains(":6443/"));
  CHECK(urls("command = ['k3s', 'agent']") == "http://127.0.0.1:10248/healthz  ");
  CHECK(urls("command = ['k3s', 'server']\nhealth.check = false").empty());
}

TEST_CASE("a profile's ports follow the workload's flags") {
  CHECK(dry_run_of("command = ['k3s', 'server', '--https-listen-port=7443']")
            .reservation.claims.publications.at(0)
            .port == 7443);
  const DryRun rancher = dry_run_of("command = ['entrypoint.sh', '--http-listen-port', '8080']");
  CHECK(rancher.reservation.claims.publications.at(0).port == 8080);
  CHECK(rancher.spec.health.checks.back().peer.port == 8080);
}

TEST_CASE("a data-dir that the tenant would share or lose is refused") {
  const std::string toml = GENERATE("command = ['k3s', 'server', '--data-dir=/opt/k3s']",
                                    "command = ['k3s', 'server', '-d', '/opt/k3s']",
                                    "command = ['rke2', 'server']\nenv.RKE2_DATA_DIR = '/opt/k3s'");
  CHECK_THAT(error_of([&] { return dry_run_of(toml); }),
             Contains("data-dir /opt/k3s is not the tenant's own"));
  CHECK(dry_run_of(toml + "\nstorage.private = ['/opt/k3s']").spec.health.checks.at(0).key_file ==
        "/opt/k3s/server/tls/client-admin.key");
}

TEST_CASE("a server with peers elects a leader, however it is told of them") {
  const auto [toml, has_peers] = GENERATE(table<std::string, bool>({
      {"command = ['rke2', 'server']", false},
      {"command = ['rke2', 'server']\nenv.RKE2_DATASTORE_ENDPOINT = 'postgres://db/rke2'", true},
      {"command = ['k3s', 'server']\nenv.K3S_DATASTORE_ENDPOINT = 'postgres://db/k3s'", true},
      {"command = ['k3s', 'server']\nenv.K3S_URL = ''", false},
      {"command = ['k3s', 'server']\nenv.K3S_URL = 'K3S_URL_amd64'", false},
  }));
  CHECK((report_of(toml).find("leader-elect=false") == std::string::npos) == has_peers);
}

TEST_CASE("an error keeps its first place, and a hint is placed by its key alone") {
  const Config config = parse_config("resources.pids = 5\nresources.cpu = 1", "t.toml");
  const sys::Error error("it failed", "raise resources.cpu");
  CHECK(config.origins.locate(error).hint() == "raise resources.cpu");
  CHECK(config.origins.locate(error.about("resources.pids")).hint() == "raise resources.cpu (t.toml:1)");
  CHECK(std::string(config.origins.error("resources.cpu", "bad", "").at("t.toml").what()) ==
        "t.toml:2: resources.cpu: bad");
  CHECK(std::string(sys::Error("t.toml is mentioned").at("t.toml").what()) == "t.toml: t.toml is mentioned");
}

TEST_CASE("each known failure is recognised in a log") {
  const auto [line, problem] = GENERATE(table<std::string, std::string>({
      {"F0102 03:04:05.6 1 server.go:244] leaderelection lost", "lost lease"},
      {"listen tcp 0.0.0.0:10250: bind: address already in use", "port in use"},
      {"E0102 \"Failed to start cAdvisor\" err=\"inotify_init: too many open files\"", "inotify limit"},
      {"F0102 open /proc/sys/net/netfilter/nf_conntrack_max: permission denied", "conntrack"},
      {"F0102 failed to run Kubelet: mountpoint for cpu not found", "unsupported cgroup version"},
      {"x509: certificate has expired or is not yet valid", "expired certificate"},
      {"level=info this server is a not a member of the etcd cluster", "not an etcd member"},
      {"level=fatal remove /var/lib/rancher/k3s/server/db/reset-flag", "reset-flag"},
      {"can't initialize iptables table `nat'", "missing iptables table"},
      {"panic: something new", ""},
  }));
  const auto verdict = judge_log("I0102 before\n" + line + "\ngoroutine 1 [running]:\n");
  REQUIRE(verdict);
  CHECK(verdict->line == line);
  CHECK(verdict->problem == problem);
  CHECK_FALSE(judge_log("I0102 Set sysctl 'net/netfilter/nf_conntrack_max' to 131072\n"));
}

TEST_CASE("only an OOM kill that can have ended the workload is blamed") {
  using enum cgroups::OomScope;
  const auto cause = [](int signal, int code, cgroups::OomScope scope, std::uint64_t survived) {
    shim::Evidence evidence;
    evidence.status = {code, signal};
    evidence.usage.oom_kills = 1;
    evidence.usage.oom_scope = scope;
    evidence.survived_oom_kills = survived;
    return shim::diagnose(evidence).cause;
  };
  CHECK(cause(SIGKILL, 0, above, 0) == Cause::oom);
  CHECK(cause(SIGKILL, 0, node, 0) == Cause::oom);
  CHECK(cause(0, 1, tenant, 0) == Cause::oom);
  CHECK(cause(0, 0, tenant, 0) == Cause::exited);
  CHECK(cause(SIGKILL, 0, tenant, 1) == Cause::signal);
  CHECK(cause(SIGKILL, 0, inside, 0) == Cause::signal);
}

TEST_CASE("pauses double up to their limit, with jitter, and a sound run starts them anew") {
  shim::Backoff backoff(5min, GENERATE(1U, 2U, 3U));
  std::set<sys::Duration> at_the_limit;
  for (int run = 0; run < 100; ++run) {
    const sys::Duration full = run < 9 ? sys::Duration(1000 << run) : 5min;
    const sys::Duration pause = backoff.after_run(3min);
    REQUIRE((full / 2 <= pause && pause <= full));
    REQUIRE(backoff.in_crash_loop(5min) == (run > 0));
    at_the_limit.insert(pause);
  }
  CHECK(at_the_limit.size() > 50);
  CHECK_FALSE(backoff.in_crash_loop(7min));
  CHECK(backoff.after_run(1h) <= 1s);
  CHECK_FALSE(backoff.in_crash_loop(0s));
}

TEST_CASE("a hold for a backup neither ends a crash loop nor brings one back") {
  shim::Backoff backoff(5min, 1);
  backoff.after_run(1s);
  backoff.after_run(1s);
  backoff.after_hold(30s);
  CHECK(backoff.in_crash_loop(0s));
  backoff.after_hold(1min);
  CHECK_FALSE(backoff.in_crash_loop(0s));
}

TEST_CASE("a control message carries any bytes but NUL, and a broken one is refused") {
  const std::vector<std::string> command{"a b", "", "\xff\n"};
  const std::string bytes = shim::encode(shim::message::Exec{command, "vt100"});
  CHECK(std::get<shim::message::Exec>(shim::decode(bytes)).command == command);
  for (const std::string& broken :
       {bytes.substr(0, bytes.size() - 1), std::string("99\0", 3), std::string("2\0x\0", 4)}) {
    CHECK_THAT(error_of([&] { return shim::decode(broken); }), Contains("cannot read a control message"));
  }
}

}  // namespace
}  // namespace ranchshim::tenants
