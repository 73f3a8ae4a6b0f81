// Reading what a tenant wrote: its datastore and its kubeconfig.
#include <catch2/catch.hpp>

#include "tenants/distro/kubeconfig.h"
#include "tenants/distro/start_findings.h"
#include "tests/unit/scratch.h"

namespace ranchshim::tenants {
namespace {

using Catch::Contains;
using test::error_of;

class Volume : public test::Scratch {
 public:
  void etcd(const sys::Path& folder) const { write(folder / "member/wal/0.wal", ""); }

  void link(const sys::Path& name, const sys::Path& target) const {
    std::filesystem::create_directories((path() / name).parent_path());
    std::filesystem::create_symlink(target, path() / name);
  }

  [[nodiscard]] EtcdRules rules(std::string_view profile) const {
    return etcd_rules(profile_named(profile), {{"CATTLE_SERVER_VERSION", rancher_version}}, command);
  }

  [[nodiscard]] Datastore find(std::string_view profile = "rancher") const {
    return find_datastore(profile_named(profile), rules(profile), sys::Dir::open(path()));
  }

  // One line for each finding; a refusal's starts with '!'.
  [[nodiscard]] std::string judge(std::string_view profile, const NextStart& start = {}) const {
    std::string text;
    for (const Finding& finding : judge_start(profile_named(profile), rules(profile), find(profile), start)) {
      text += fmt::format("{}{} | {}\n", finding.refuses ? "!" : "", finding.message, finding.hint);
    }
    return text;
  }

  std::string rancher_version = "dev";
  std::vector<std::string> command{"entrypoint.sh"};
};

TEST_CASE("etcd is found through the tenant's relative and absolute links") {
  const Volume volume;
  CHECK_FALSE(volume.find().holds_cluster());
  volume.etcd("etcd");
  volume.link("management-state/etcd", "../etcd");
  volume.link("k3s/server/db/etcd", "/var/lib/rancher/management-state/etcd");
  CHECK(volume.find().etcd == volume.path() / "etcd");
  CHECK(volume.judge("rancher").empty());
}

TEST_CASE("the image's empty etcd folder is not taken for the data") {
  const Volume volume;
  std::filesystem::create_directory(volume.path() / "etcd");
  volume.etcd("management-state/etcd");
  CHECK(volume.find().etcd == volume.path() / "management-state/etcd");
  CHECK(volume.judge("rancher").empty());
}

TEST_CASE("an odd layout is explained") {
  const Volume volume;
  SECTION("a link out of the volume is not followed") {
    const Volume elsewhere;
    elsewhere.etcd("etcd");
    volume.link("k3s/server/db/etcd", elsewhere.path() / "etcd");
    CHECK_FALSE(volume.find().etcd);
    CHECK_THAT(volume.judge("rancher"), Contains("leads out of the data directory"));
  }
  SECTION("a dangling link") {
    volume.link("management-state/etcd", "../etcd");
    CHECK_THAT(volume.judge("rancher"), Contains("does not exist"));
  }
  SECTION("a loop") {
    volume.link("etcd", "etcd");
    CHECK_THAT(volume.judge("rancher"), Contains("symbolic links"));
  }
  SECTION("two sets of data") {
    volume.etcd("etcd");
    volume.etcd("k3s/server/db/etcd");
    CHECK(volume.find().etcd == volume.path() / "k3s/server/db/etcd");
    CHECK_THAT(volume.judge("rancher"), Contains("also holds etcd data"));
  }
  SECTION("an empty folder in front of the data") {
    volume.etcd("management-state/etcd");
    volume.write("k3s/server/db/etcd/name", "default");
    CHECK_THAT(volume.judge("rancher"),
               Contains("!rancher would start empty") && Contains("hides the etcd data"));
  }
}

TEST_CASE("a Rancher is refused exactly where it would not find the data") {
  const auto [version, place, is_found] = GENERATE(table<std::string, std::string, bool>({
      {"v2.5.7", "etcd", true},
      {"v2.5.7", "management-state/etcd", true},
      {"v2.6.2", "k3s/server/db/etcd", false},
      {"v2.6.3", "etcd", true},
      {"v2.6.3", "management-state/etcd", false},
      {"v2.6.3", "k3s/server/db/etcd", true},
      {"v2.6.3-patch1", "management-state/etcd", true},
      {"v2.6.4", "etcd", false},
      {"v2.6.4", "management-state/etcd", true},
      {"v2.14-head", "k3s/server/db/etcd", true},
  }));
  CAPTURE(version, place);
  Volume volume;
  volume.rancher_version = version;
  volume.etcd(place);
  CHECK(volume.find().etcd == volume.path() / place);
  CHECK(volume.judge("rancher").starts_with('!') == !is_found);
}

TEST_CASE("without its entrypoint a Rancher links nothing") {
  Volume volume;
  volume.rancher_version = "v2.6.4";
  volume.command = {"tini", "--", "/usr/bin/rancher"};
  volume.etcd("management-state/etcd");
  CHECK_THAT(volume.judge("rancher"), Contains("!Rancher 2.6.4 would start empty"));
}

TEST_CASE("a Rancher with an etcd of its own is told nothing about resets") {
  Volume volume;
  volume.rancher_version = "v2.5.7";
  volume.etcd("management-state/etcd");
  volume.write("k3s/server/db/reset-flag", "");
  CHECK(volume.judge("rancher", {true, "198.18.0.3", false}).empty());
}

// Pages of 512 bytes: two of meta data, and a root that holds the bucket of members inline.
std::string database_with(const std::string& member) {
  const auto put = [](std::string& bytes, std::size_t offset, std::uint32_t number) {
    std::memcpy(&bytes.at(offset), &number, sizeof number);
  };
  const auto leaf = [&](const std::string& key, const std::string& value) {
    std::string page(32, '\0');
    put(page, 8, 0x10002);
    put(page, 20, 16);
    put(page, 24, static_cast<std::uint32_t>(key.size()));
    put(page, 28, static_cast<std::uint32_t>(value.size()));
    return page + key + value;
  };
  std::string meta(512, '\0');
  put(meta, 16, 0xED0CDAED);
  put(meta, 24, 512);
  put(meta, 32, 2);
  std::string file = meta + meta + leaf("members", std::string(16, '\0') + leaf("ff", member));
  file.resize(1536);
  return file;
}

TEST_CASE("damage anywhere in etcd's database yields at most the member that it held") {
  const Volume volume;
  const std::string whole = database_with(R"({"id":255,"peerURLs":["https://10.0.0.7:2380"]})");
  const auto members_in = [&](const std::string& bytes) {
    volume.write("member/snap/db", bytes);
    return read_etcd_members(sys::Dir::open(volume.path()));
  };
  const auto members = members_in(whole);
  REQUIRE(members.size() == 1);
  CHECK((members[0].id == "ff" && members[0].address == "10.0.0.7"));
  CHECK(members_in(whole.substr(0, 1100)).empty());
  for (const std::size_t page : {0U, 512U, 1024U, 1100U}) {
    for (std::size_t offset = page; offset < page + 80; ++offset) {
      std::string damaged = whole;
      damaged[offset] = '\xff';
      CHECK(members_in(damaged).size() <= 1);
    }
  }
}

TEST_CASE("a new address is refused only where etcd would not survive it") {
  const Volume volume;
  volume.etcd("k3s/server/db/etcd");
  CHECK_THAT(volume.judge("k3s", {true, {}, false}), Contains("--cluster-reset") && !Contains("!"));
  CHECK(volume.judge("k3s", {false, "198.18.0.3", false}).empty());

  volume.write("k3s/server/db/etcd/config", "advertise-client-urls: https://10.0.0.7:2379\n");
  CHECK_THAT(volume.judge("k3s", {true, {}, false}),
             Contains("!cannot start etcd") && Contains("10.0.0.7\""));
  CHECK(volume.judge("k3s", {true, "10.0.0.7", false}).empty());
  CHECK(volume.judge("k3s", {true, "198.18.0.3", true}).empty());
  CHECK(volume.judge("rancher", {true, "198.18.0.3", false}).empty());

  volume.write("k3s/server/db/etcd/config", "advertise-client-urls: https://127.0.0.1:2379\n");
  CHECK(volume.judge("k3s", {false, "198.18.0.3", false}).empty());
}

constexpr std::string_view admin = R"(
current-context: default
contexts:
- {name: other, context: {cluster: other, user: other}}
- {name: default, context: {cluster: default, user: default}}
clusters:
- name: default
  cluster: {server: "https://127.0.0.1:6443", certificate-authority-data: Q0E=, proxy-url: "http://proxy"}
users:
- {name: other, user: {token: other}}
- name: default
  user: {username: admin, password: "1e3", tokenFile: /etc/shadow, exec: {command: /bin/false}}
)";

TEST_CASE("a published kubeconfig holds the current credentials and nothing else") {
  CHECK(published_kubeconfig(admin, "k3s.yaml", {"no", "2001:db8::10", 20000, {}}) == R"(apiVersion: v1
kind: Config
clusters:
- name: "no"
  cluster:
    certificate-authority-data: Q0E=
    server: https://[2001:db8::10]:20000
    tls-server-name: kubernetes
users:
- name: "no"
  user:
    username: admin
    password: "1e3"
contexts:
- name: "no"
  context:
    cluster: "no"
    user: "no"
current-context: "no"
)");
}

TEST_CASE("a name that is in the certificate is verified as itself") {
  const std::vector<std::string> names{"acme.example.com"};
  CHECK_THAT(published_kubeconfig(admin, "k3s.yaml", {"acme", names[0], 1, names}),
             !Contains("tls-server-name"));
}

TEST_CASE("the server is a host, with or without a port") {
  const auto aimed_at = [](std::string_view server) {
    KubeconfigTarget target{"acme", "", 20000, {}};
    target.aim_at(server);
    return fmt::format("{} {}", target.host, target.port);
  };
  CHECK(aimed_at("acme.example.com") == "acme.example.com 20000");
  CHECK(aimed_at("https://192.0.2.10:443/") == "192.0.2.10 443");
  CHECK(aimed_at("2001:db8::10") == "2001:db8::10 20000");
  CHECK(aimed_at("[2001:db8::10]") == "2001:db8::10 20000");
  CHECK(aimed_at("[2001:db8::10]:443") == "2001:db8::10 443");
  for (const char* bad : {"", "a b", "acme:0", "acme:70000", "acme/path", "http://acme", "[::1", "a:b:c"}) {
    CHECK_THAT(error_of([&] { return aimed_at(bad); }), Contains("is not a host"));
  }
}

TEST_CASE("a kubeconfig of the wrong shape is an error") {
  const char* text =
      GENERATE("", "word", "[1]", "contexts: 3", "contexts: [a, {context: 1}]", "users: {a: b}");
  CHECK_THAT(error_of([&] { return published_kubeconfig(text, "k3s.yaml", {}); }),
             Contains("cannot use k3s.yaml"));
}

}  // namespace
}  // namespace ranchshim::tenants
