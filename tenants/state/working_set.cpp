#include "tenants/state/working_set.h"

#include "sys/text.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

constexpr const char* working_set_file = "working-set";

}  // namespace

std::optional<sys::Bytes> peek_working_set(const sys::Path& data_dir) try {
  const std::string text = sys::Dir::open(data_dir).read(sys::Path(state_folder) / working_set_file);
  const auto count = sys::parse_number<std::uint64_t>(sys::trim(text));
  return count ? std::optional(sys::Bytes{*count}) : std::nullopt;
} catch (const sys::Error&) {
  return std::nullopt;
}

void save_working_set(const sys::Dir& state_dir, sys::Bytes working_set) {
  state_dir.replace(working_set_file, fmt::format("{}\n", working_set.count), 0600, sys::Durability::cached);
}

}  // namespace ranchshim::tenants
