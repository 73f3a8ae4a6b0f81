#include <catch2/catch.hpp>
#include <random>

#include "sys/directory.h"
#include "tests/fuzz/targets.h"

using namespace ranchshim;

TEST_CASE("each parser accepts its seeds, and its properties hold for damaged ones too") {
  std::mt19937 random(255);
  for (const fuzz::Target& target : fuzz::targets()) {
    const sys::Dir seeds = sys::Dir::open(RANCHSHIM_FUZZ_SEEDS).subdir(target.name);
    REQUIRE_FALSE(seeds.list().empty());
    for (const std::string& name : seeds.list()) {
      CAPTURE(target.name, name);
      const std::string seed = seeds.read(name);
      CHECK(target.examine(seed) != name.starts_with("refused-"));
      for (int round = 0; round < 200; ++round) {
        std::string input = seed;
        input.replace(random() % seed.size(), random() % 4, seed, random() % seed.size(), random() % 8);
        CAPTURE(input);
        CHECK_NOTHROW(target.examine(input));
      }
    }
  }
}
