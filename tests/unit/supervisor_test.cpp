// Room for a tenant, the signs of a thrash, and the cause that a log gives.
#include <unistd.h>

#include <catch2/catch.hpp>

#include "shim/launcher/gate/memory_room.h"
#include "shim/launcher/load/bottleneck.h"
#include "tenants/distro/signatures.h"

namespace ranchshim::shim {
namespace {

using Catch::Contains;
using sys::mebibytes;

// One second apart: the MiB read again, the MiB by which the cache grew, and the ms stalled.
LoadHistory steady_load(std::uint64_t reread, std::uint64_t cached, std::int64_t stalled) {
  LoadHistory history;
  for (unsigned second = 0; second < 3; ++second) {
    cgroups::Load load{.memory = {{}, mebibytes(cached * second), mebibytes(reread * second)}};
    load.pressure.emplace().memory.some = std::chrono::milliseconds(stalled * second);
    history.push_back({std::chrono::steady_clock::time_point(std::chrono::seconds(second)), load});
  }
  return history;
}

TEST_CASE("pages that are read again and lost again are a thrash, and a cold start is none") {
  CHECK(thrash_rate(steady_load(100, 0, 0)) == mebibytes(100));
  CHECK_FALSE(thrash_rate(steady_load(100, 100, 900)));
  CHECK_FALSE(thrash_rate(steady_load(4, 0, 0)));
  CHECK(thrash_rate(steady_load(4, 0, 500)));
  CHECK_FALSE(thrash_rate(steady_load(0, 0, 900)));
}

TEST_CASE("memory.stat is read alike on v2, on v1, and on a v1 that counts no refaults") {
  const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  const auto [text, pages] = GENERATE(table<std::string, std::uint64_t>({
      {"anon 100\nfile 70\nshmem 20\nfile_mapped 3\nworkingset_refault_file 5\n", 5},
      {"anon 100\nfile 70\nshmem 20\nfile_mapped 3\nworkingset_refault 5\n", 5},
      {"rss 1\ntotal_rss 100\ntotal_cache 70\ntotal_shmem 20\ntotal_mapped_file 3\ntotal_pgmajfault 2\n"
       "total_workingset_refault_file 5\n",
       5},
      {"total_rss 100\ntotal_cache 70\ntotal_shmem 20\ntotal_mapped_file 3\ntotal_pgmajfault 2\n", 16},
  }));
  const cgroups::MemoryStat stat = cgroups::parse_memory_stat(text);
  CHECK(std::tuple(stat.working_set.count, stat.page_cache.count, stat.refaulted.count) ==
        std::tuple(123U, 70U, pages * page));
}

TEST_CASE("a limit counts only the tenants that are under it") {
  const tenants::MemoryNeed need{mebibytes(500), "a guess"};
  const NodeMemory node{mebibytes(9000), {{7, "/pods", mebibytes(1000), mebibytes(1000), mebibytes(300)}}};
  const auto beside = [&](std::vector<cgroups::CgroupId> cgroups, std::uint64_t yet_to_take) {
    const std::array others{GateTenant{"other", true, mebibytes(yet_to_take), std::move(cgroups)}};
    return find_shortage(need, node, others).value_or(tenants::Wait{"room", ""}).detail;
  };
  CHECK(beside({7}, 200) == "room");
  CHECK_THAT(beside({7}, 201), Contains("on /pods has 700 MiB"));
  CHECK_THAT(beside({}, 201), Contains("on /pods"));
  CHECK(beside({8}, 8500) == "room");
  CHECK_THAT(beside({8}, 8501), Contains("the node has 9000 MiB"));
}

TEST_CASE("a log gives the same verdict wherever its blocks end") {
  const std::string log = "I0102 fine\r\nF0102 x] leaderelection lost\ngoroutine 1:\npanic: later\n";
  for (std::size_t split = 0; split < log.size(); ++split) {
    tenants::LogScanner scanner;
    scanner.read(log.substr(0, split));
    scanner.read(log.substr(split));
    REQUIRE(scanner.verdict().value().line == "F0102 x] leaderelection lost");
  }
}

TEST_CASE("a fatal line that the workload has long outlived is not its cause") {
  std::string log = "level=fatal msg=\"of some child\"\n";
  for (int entry = 0; entry < 300; ++entry) {
    log += "2026/01/02 03:04:05 [INFO] fine\n";
  }
  CHECK_FALSE(tenants::judge_log(log));
  CHECK(tenants::judge_log(log + "panic: now").value().line == "panic: now");
}

TEST_CASE("a failure of kubelet's container manager gives way to its known cause") {
  const std::string fatal = "F0102 Failed to start ContainerManager\n";
  CHECK(tenants::judge_log(fatal).value().problem == "kubelet cannot set up its cgroups");
  CHECK(tenants::judge_log("W0102 open /sys/fs/cgroup/memory.usage_in_bytes: no such file\n" + fatal)
            .value()
            .problem == "unsupported cgroup version");
}

TEST_CASE("a watch on a cgroup that has gone is no inotify limit") {
  const auto problem = [](const std::string& error) {
    return tenants::judge_log("E0102 inotify_add_watch /sys/fs/cgroup/x: " + error).value().problem;
  };
  CHECK(problem("no such file or directory").empty());
  CHECK(problem("no space left on device") == "inotify limit");
}

}  // namespace
}  // namespace ranchshim::shim
