#include <fcntl.h>

#include <catch2/catch.hpp>
#include <random>

#include "sys/channel.h"
#include "sys/directory.h"
#include "sys/files.h"
#include "sys/lock.h"
#include "sys/mountinfo.h"
#include "sys/printable.h"
#include "sys/process.h"
#include "sys/units.h"
#include "tests/unit/scratch.h"

namespace ranchshim::sys {
namespace {

using Catch::Contains;
using test::error_of;
using namespace std::chrono_literals;

TEST_CASE("sizes are read in any case, with or without B or a space") {
  const char* text =
      GENERATE("4Gi", "4gi", "4 GiB", "4GIB", " 4096Mi ", "4294967296", "4294967296B", "4.0Gi");
  CHECK(parse_bytes(text).count == 4294967296);
}

TEST_CASE("a size that Docker and Kubernetes read differently gets a suggestion") {
  CHECK_THAT(error_of([] { return parse_bytes("4G"); }), Contains("did you mean 4Gi?"));
  CHECK_THAT(error_of([] { return parse_bytes("512m"); }), Contains("did you mean 512Mi?"));
  CHECK_THAT(error_of([] { return parse_bytes("2 GB"); }), Contains("did you mean 2Gi?"));
}

TEST_CASE("what is no size is refused") {
  const char* text = GENERATE("", "Gi", "-1", "1.5", "1,5Gi", "1.2.3Gi", "4Gi4", "99999999999Ti", "1e9");
  CHECK_THAT(error_of([&] { return parse_bytes(text); }), Contains("is not a size"));
}

TEST_CASE("CPU is read as cores or millicores, and durations as Go writes them") {
  CHECK(parse_millicores("1.5").count == 1500);
  CHECK(parse_millicores("1500m").count == 1500);
  CHECK(parse_duration("1m30s") == 90s);
  CHECK(parse_duration("0.25s") == 250ms);
  CHECK_THAT(error_of([] { return parse_millicores("1.5m"); }), Contains("not an amount of CPU"));
  CHECK_THAT(error_of([] { return parse_duration("25"); }), Contains("not a duration"));
  CHECK_THAT(error_of([] { return parse_duration("9999999h"); }), Contains("up to a year"));
}

TEST_CASE("a printed quantity reads back the same") {
  std::mt19937_64 random(GENERATE(1U, 2U));
  for (int round = 0; round < 1000; ++round) {
    const Bytes bytes{(random() % 5000) << (random() % 45)};
    const Millicores cpu{random() % 64 * 125};
    const Duration duration(random() % 100'000 * 50);
    REQUIRE(parse_bytes(to_string(bytes)) == bytes);
    REQUIRE(parse_millicores(to_string(cpu)) == cpu);
    REQUIRE(parse_duration(to_string(duration)) == duration);
  }
}

TEST_CASE("control characters are spelt out and accents are kept") {
  CHECK(printable("a\x1b[2J\r\nb\xc2\x9b \x9b caf\xc3\xa9\xc3") ==
        "a\\x1b[2J\\x0d\\x0ab\\xc2\\x9b \\x9b caf\xc3\xa9\\xc3");
}

TEST_CASE("a path is within another by whole names") {
  CHECK(is_within("/var/log/pods", "/var/log"));
  CHECK(is_within("/var", "/"));
  CHECK_FALSE(is_within("/var/logs", "/var/log"));
  CHECK(rebase("/var/log", "/var/log", "/srv") == "/srv");
}

TEST_CASE("the mount table is read with escapes, optional fields and covered mounts") {
  const MountTable mounts = parse_mountinfo(
      "1 0 8:1 / / rw shared:1 master:2 - ext4 /dev/sda1 rw\n"
      "2 1 0:5 /a\\040b /run/my\\040disk ro - xfs  rw,noquota\n"
      "3 1 0:6 / /run rw - tmpfs tmpfs rw\n"
      "4 3 0:7 / /run/lock rw - tmpfs tmpfs rw\n");
  REQUIRE(mounts.size() == 4);
  CHECK(mounts[1].point == "/run/my disk");
  CHECK(mounts[1].super_options == "rw,noquota");
  CHECK(mount_holding(mounts, "/run/my disk/x")->id == 3);
  CHECK(mount_holding(mounts, "/run/lock")->id == 4);
  CHECK(outermost_mounts(mounts, "/run") == std::vector<Path>{"/run"});
  CHECK_THAT(error_of([] { return parse_mountinfo("1 0 8:1 / /"); }), Contains("not a line of mountinfo"));
}

TEST_CASE("a directory follows no symlink and lets no path leave it") {
  const test::Scratch scratch;
  scratch.write("outside/canary", "secret");
  scratch.write("inside/file", "plain");
  std::filesystem::create_symlink("../outside", scratch.path() / "inside/folder-link");
  std::filesystem::create_symlink("../outside/canary", scratch.path() / "inside/file-link");
  const Dir dir = Dir::open(scratch.path() / "inside");

  CHECK(dir.read("file") == "plain");
  CHECK_THAT(error_of([&] { return dir.read("folder-link/canary"); }), Contains("is a symlink"));
  CHECK_THAT(error_of([&] { return dir.read("file-link"); }), Contains("is a symlink"));
  CHECK_THAT(error_of([&] { return dir.make_subdir("folder-link/new", 0700); }), Contains("is a symlink"));
  CHECK_THAT(error_of([&] { return dir.read("../outside/canary"); }), Contains("it leaves"));
  dir.replace("file-link", "new", 0600, Durability::cached);
  Dir::open(scratch.path()).remove_tree("inside");
  CHECK(Dir::open(scratch.path()).list() == std::vector<std::string>{"outside"});
  CHECK(read_file(scratch.path() / "outside/canary") == "secret");
}

TEST_CASE("reading a FIFO or an oversized file is an error, not a wait") {
  const test::Scratch scratch;
  REQUIRE(::mkfifo((scratch.path() / "fifo").c_str(), 0600) == 0);
  scratch.write("large", "0123456789");
  const Dir dir = Dir::open(scratch.path());
  CHECK_THAT(error_of([&] { return dir.read("fifo"); }), Contains("not a regular file"));
  CHECK_THAT(error_of([&] { return dir.read("large", 9); }), Contains("larger than 9 bytes"));
}

TEST_CASE("a lock has one holder and can be seen without being taken") {
  const test::Scratch scratch;
  const Dir dir = Dir::open(scratch.path());
  auto lock = FileLock::try_acquire(dir, "lock");
  REQUIRE(lock);
  CHECK(is_locked(dir, "lock"));
  CHECK_FALSE(FileLock::try_acquire(dir, "lock"));
  lock.reset();
  CHECK_FALSE(is_locked(dir, "lock"));
}

TEST_CASE("a channel delivers descriptors, and what a peer sent before it left") {
  const test::Scratch scratch;
  const Fd file = open_file(scratch.write("file", "content"), O_RDONLY);
  auto [near, far] = Channel::pair();
  REQUIRE(near.send("never read"));
  REQUIRE(far.send("last words", std::array{file.get()}));
  far = Channel(Fd());
  const auto packet = near.receive();
  REQUIRE(packet);
  CHECK(packet->data == "last words");
  CHECK(read_all(packet->fds.at(0).get(), "file") == "content");
  CHECK_FALSE(near.receive());
  CHECK_FALSE(near.send("too late"));
}

TEST_CASE("a child's status is reported as a shell would") {
  CHECK(Child(0, [] { return 7; }).wait().number() == 7);
  Child sleeper(0, [] { return ::pause(); });
  sleeper.signal(SIGKILL);
  CHECK(sleeper.wait().number() == 137);
}

}  // namespace
}  // namespace ranchshim::sys
