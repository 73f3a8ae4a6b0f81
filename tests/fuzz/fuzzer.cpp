// libFuzzer's entry. RANCHSHIM_FUZZ_TARGET names the target.
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "tests/fuzz/targets.h"

namespace {

const ranchshim::fuzz::Target& chosen_target() {
  const char* const name = std::getenv("RANCHSHIM_FUZZ_TARGET");
  for (const ranchshim::fuzz::Target& target : ranchshim::fuzz::targets()) {
    if (name != nullptr && target.name == name) {
      return target;
    }
  }
  throw std::invalid_argument("set RANCHSHIM_FUZZ_TARGET to the name of a folder in tests/fuzz/seeds");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const ranchshim::fuzz::Target& target = chosen_target();
  target.examine({reinterpret_cast<const char*>(data), size});
  return 0;
}
