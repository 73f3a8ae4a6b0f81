#include <unistd.h>

#include <catch2/catch.hpp>
#include <map>
#include <random>

#include "cgroups/control.h"
#include "cgroups/home.h"
#include "cgroups/meter.h"
#include "cgroups/settings.h"
#include "tests/unit/scratch.h"

namespace ranchshim::cgroups {
namespace {

using Catch::Contains;
using sys::mebibytes;
using sys::Millicores;
using test::error_of;
using Files = std::map<std::string, std::string>;

Layout layout_of(std::string_view proc_cgroup, const std::string& mounts) {
  return locate(proc_cgroup, sys::parse_mountinfo("1 0 8:1 / / rw - ext4 /dev/sda rw\n" + mounts));
}

Files files_of(const Limits& limits, Mode mode) {
  Files files;
  for (const Setting& setting : settings_for(limits, mode)) {
    for (const Assignment& assignment : setting.assignments) {
      files[assignment.file] = assignment.value;
    }
  }
  return files;
}

// Plain files laid out as a cgroup2 mount in which we are at `own`.
class FakeV2 : public test::Scratch {
 public:
  explicit FakeV2(sys::Path own = "pod/container") : state_dir_(std::move(own)) {
    write("cgroup.controllers", "cpuset cpu io memory pids\n");
    set("cgroup.controllers", "cpuset cpu memory\n");
    set("cgroup.events", "populated 1\n");
    set("cpuset.cpus", "\n");
    set("cpuset.cpus.effective", "0-4095\n");
  }

  void set(const std::string& file, std::string_view text) const { write(state_dir_ / file, text); }

  [[nodiscard]] Home home(Placement surroundings = {.has_namespace = true},
                          const sys::Path& leaf = {}) const {
    const Hierarchy unified{.unified = true, .top = path(), .dir = sys::normal(path() / state_dir_ / leaf)};
    return {{Mode::v2, {unified}}, surroundings};
  }

 private:
  sys::Path state_dir_;
};

std::string refusal(const Home& home, const Limits& limits, std::vector<std::string_view> controllers = {}) {
  return error_of([&] { home.require(limits, controllers); });
}

TEST_CASE("a list of CPUs is read in any order and written in its shortest form") {
  CHECK(to_string(parse_cpuset(" 8, 2 - 3,0-2,10,11\n")) == "0-3,8,10-11");
  CHECK(parse_cpuset("0-3,2").size() == 4);
  const auto* bad = GENERATE("", ",", "3-1", "1-", "-1", "a", "1-2-3", "8192", "0-4294967295", "1 2");
  CHECK_THAT(error_of([&] { return parse_cpuset(bad); }),
             Contains("not a list of CPUs") && Contains("0-3,8"));
}

TEST_CASE("any set of CPUs survives being written and read") {
  std::mt19937 random(Catch::rngSeed());
  std::uniform_int_distribution<std::uint32_t> step(1, 3);
  for (int round = 0; round < 200; ++round) {
    CpuSet set;
    for (std::uint32_t cpu = step(random) - 1; cpu < 64; cpu += step(random)) {
      set.cpus.push_back(cpu);
    }
    REQUIRE(parse_cpuset(to_string(set)) == set);
  }
}

TEST_CASE("our v2 cgroup is found in the host's view and in a cgroup namespace") {
  const std::string mount = "2 1 0:2 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate\n";
  const Layout host = layout_of("0::/system.slice/pod.slice:cri-containerd:ab\n", mount);
  CHECK(host.mode == Mode::v2);
  CHECK(host.hierarchies.at(0).dir == "/sys/fs/cgroup/system.slice/pod.slice:cri-containerd:ab");
  CHECK(host.hierarchies.at(0).lineage().size() == 3);
  CHECK(layout_of("0::/\n", mount).hierarchies.at(0).dir == "/sys/fs/cgroup");
}

TEST_CASE("v1 hierarchies are found through bind-mounted subtrees, and unmounted ones are left out") {
  const std::string cgroups =
      "4:misc:/\n3:cpu,cpuacct:/docker/ab/x\n2:cpuset:/docker/ab\n1:name=systemd:/\n0::/\n";
  const std::string mounts =
      "2 1 0:2 /docker/ab /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "3 1 0:3 /docker/ab /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
      "4 1 0:4 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd\n";
  const Layout layout = layout_of(cgroups, mounts);
  CHECK(layout.mode == Mode::v1);
  REQUIRE(layout.hierarchies.size() == 3);
  CHECK(layout.hierarchies[0].dir == "/sys/fs/cgroup/cpu,cpuacct/x");
  CHECK(layout.hierarchies[1].dir == "/sys/fs/cgroup/cpuset");
  CHECK(layout_of(cgroups, mounts + "5 1 0:5 / /sys/fs/cgroup/unified rw - cgroup2 none rw\n").mode ==
        Mode::hybrid);
}

TEST_CASE("a v1 hierarchy mounted on the side does not make a v2 host hybrid") {
  const Layout layout = layout_of("1:net_cls:/\n0::/a\n",
                                  "2 1 0:2 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
                                  "3 1 0:3 / /opt/vpn rw - cgroup cgroup rw,net_cls\n");
  CHECK(layout.mode == Mode::v2);
  CHECK(layout.hierarchies.size() == 1);
}

TEST_CASE("a covered or read-only mount loses to one that works") {
  const std::string whole = "2 1 0:2 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
  const std::string cover = "3 2 0:2 /a /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
  CHECK(layout_of("0::/a/b\n", whole + cover).hierarchies.at(0).dir == "/sys/fs/cgroup/b");
  const std::string read_only = "2 1 0:2 / /sys/fs/cgroup ro - cgroup2 cgroup2 rw\n";
  CHECK(layout_of("0::/a\n", read_only + "3 1 0:2 / /mnt rw - cgroup2 cgroup2 rw\n").hierarchies.at(0).dir ==
        "/mnt/a");
  CHECK_THAT(refusal({layout_of("0::/a\n", read_only), {}}, {}),
             Contains("read-only") && Contains("privileged"));
}

TEST_CASE("a mount that does not show our cgroup is never mistaken for it") {
  const auto [cgroup, root] = GENERATE(table<std::string, std::string>(
      {{"/", "/../.."}, {"/../sibling", "/"}, {"/docker/abc", "/docker/ab"}, {"/", "/docker"}}));
  const std::string line = "0::" + cgroup + "\n";
  const std::string mount = "2 1 0:2 " + root + " /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
  CHECK_THAT(error_of([&] { return layout_of(line, mount); }), Contains("no mounted cgroup filesystem"));
}

TEST_CASE("a damaged line of /proc/self/cgroup is an error") {
  const auto* line = GENERATE("0", "0:", "0::", "0::a");
  CHECK_THAT(error_of([&] { return layout_of(line, ""); }), Contains("is not a line"));
}

TEST_CASE("limits become each version's files, with default weights mapped to defaults") {
  const Limits limits{mebibytes(2), mebibytes(1), mebibytes(1), Millicores{1500}, 100, 100, CpuSet{{1}}, 64};
  CHECK(files_of(limits, Mode::v2) == Files{{"memory.max", "2097152"},
                                            {"memory.low", "1048576"},
                                            {"memory.swap.max", "1048576"},
                                            {"cpu.max", "150000 100000"},
                                            {"cpu.weight", "100"},
                                            {"io.weight", "100"},
                                            {"io.bfq.weight", "100"},
                                            {"cpuset.cpus", "1"},
                                            {"pids.max", "64"}});
  CHECK(files_of(limits, Mode::hybrid) == Files{{"memory.limit_in_bytes", "2097152"},
                                                {"memory.soft_limit_in_bytes", "1048576"},
                                                {"memory.memsw.limit_in_bytes", "3145728"},
                                                {"cpu.cfs_period_us", "100000"},
                                                {"cpu.cfs_quota_us", "150000"},
                                                {"cpu.shares", "1024"},
                                                {"blkio.weight", "500"},
                                                {"blkio.bfq.weight", "100"},
                                                {"cpuset.cpus", "1"},
                                                {"pids.max", "64"}});
}

TEST_CASE("extreme limits stay within what the kernel accepts") {
  CHECK(files_of({.cpu = Millicores{1}}, Mode::v2).at("cpu.max") == "1000 1000000");
  CHECK(files_of({.pids = 1'000'000'000}, Mode::v2).at("pids.max") == "4194304");
  CHECK(files_of({.io_weight = max_weight}, Mode::v1) ==
        Files{{"blkio.weight", "1000"}, {"blkio.bfq.weight", "1000"}});
  CHECK(files_of({.io_weight = min_weight}, Mode::v1) ==
        Files{{"blkio.weight", "10"}, {"blkio.bfq.weight", "1"}});
  CHECK_THAT(error_of([] { return settings_for({.swap = sys::Bytes{0}}, Mode::v1); }),
             Contains("set resources.memory too"));
}

TEST_CASE("unset memory comes a little under the tightest limit above, and CPU down to the quota") {
  const FakeV2 fake;
  CHECK(fake.home().effective({}) == Limits{});
  fake.set("memory.max", "max\n");
  fake.write("pod/memory.max", "4294967296\n");
  fake.set("cpu.max", "200000 100000\n");
  fake.write("pod/cpu.max", "25000 50000\n");
  const Home home = fake.home();
  CHECK(home.effective({}) == Limits{.memory = mebibytes(4096 - 64)});
  CHECK(home.effective({.memory = mebibytes(8192), .cpu = Millicores{1000}}) ==
        Limits{.memory = mebibytes(8192), .cpu = Millicores{500}});
  CHECK(home.ceiling({.memory = mebibytes(8192)}).memory == mebibytes(4096));
  CHECK(home.ceiling({}).cpu == Millicores{500});
  fake.set("memory.max", "33554432\n");
  CHECK(home.effective({}).memory == mebibytes(24));
}

TEST_CASE("a cpuset bounds the CPU ceiling") {
  const FakeV2 fake;
  CHECK(!fake.home().ceiling({}).cpu);
  CHECK(fake.home().ceiling({.cpu = Millicores{3000}, .cpuset = CpuSet{{0, 1}}}).cpu == Millicores{2000});
}

TEST_CASE("what the host lacks is refused with the key and the remedy") {
  const FakeV2 fake;
  fake.set("cpuset.cpus.effective", "0-1\n");
  const Home home = fake.home();
  CHECK(refusal(home, {.cpuset = CpuSet{{1}}}, {"cpu", "memory"}) == "no error");
  CHECK_THAT(refusal(home, {}, {"pids"}), Contains("pids cgroup controller") && Contains("+pids"));
  CHECK_THAT(refusal(home, {.pids = 9}), Contains("resources.pids") && Contains("+pids"));
  CHECK_THAT(refusal(home, {.swap = sys::Bytes{0}}),
             Contains("memory.swap.max") && Contains("swapaccount=1"));
  CHECK_THAT(refusal(home, {.cpuset = CpuSet{{1, 2}}}), Contains("choose from 0-1"));
}

TEST_CASE("a launcher in a launcher leaf uses its parent") {
  const FakeV2 fake;
  CHECK(fake.home({}, "ranchshim.launcher").hierarchies().at(0).dir == fake.path() / "pod/container");
}

TEST_CASE("processes from another PID namespace are refused even in a container") {
  const FakeV2 fake;
  fake.set("cgroup.procs", "0\n");
  CHECK_THAT(refusal(fake.home(), {}), Contains("outside our PID namespace"));
}

TEST_CASE("under systemd a login session needs a scope, and our own unit needs delegation") {
  constexpr Placement systemd{.systemd = true};
  const FakeV2 session("user.slice/session-1.scope");
  CHECK(session.home(systemd).needs_scope());
  CHECK(session.home(systemd).has("pids"));
  CHECK(!session.home().needs_scope());
  CHECK(!FakeV2("system.slice/ranchshim-acme-7.scope").home(systemd).needs_scope());

  const FakeV2 service("system.slice/acme.service");
  service.set("cgroup.procs", std::to_string(::getpid()));
  CHECK_THAT(refusal(service.home(systemd), {}), Contains("acme.service") && Contains("Delegate=yes"));
  ::setenv("RANCHSHIM_DELEGATED", "1", 1);
  const std::string when_vouched_for = refusal(service.home(systemd), {});
  ::unsetenv("RANCHSHIM_DELEGATED");
  CHECK(when_vouched_for == "no error");
  service.set("cgroup.procs", std::to_string(::getppid()));
  CHECK(service.home(systemd).needs_scope());
}

TEST_CASE("outside a container another program's process is not moved") {
  const FakeV2 fake;
  fake.set("cgroup.procs", fmt::format("{}\n{}\n", ::getpid(), ::getppid()));
  CHECK_THAT(error_of([&] { fake.home({}).prepare(); }),
             Contains(fmt::format("process {} is in it", ::getppid())) && Contains("cgroup of its own"));
  CHECK(!exists(fake.path() / "pod/container/ranchshim.launcher"));
}

TEST_CASE("control files are read by whole keys") {
  CHECK(parse_field("oom_kill_disable 1\noom_kill 7\noom 3\n", "oom_kill") == 7U);
  CHECK(parse_field("oom_kill 7\noom 3\n", "oom") == 3U);
  CHECK(!parse_field("oom_kill 7\noom", "oom"));
  CHECK(!parse_value("max 100000"));
  CHECK(!parse_value("-1"));
  const auto stall = parse_stall("some avg10=0.00 total=12\nfull avg10=0.00 total=5\n");
  REQUIRE(stall);
  CHECK(stall->some.count() == 12);
  CHECK(stall->full.count() == 5);
  CHECK(!parse_stall(""));
}

}  // namespace
}  // namespace ranchshim::cgroups
