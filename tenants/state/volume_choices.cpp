#include "tenants/state/volume_choices.h"

#include <nlohmann/json.hpp>

#include "sys/files.h"
#include "tenants/places.h"

namespace ranchshim::tenants {

VolumeChoices read_volume_choices(const sys::Path& data_dir) {
  const sys::Path relative = sys::Path(state_folder) / volume_choices_file;
  if (!sys::stat_path(data_dir / relative)) {
    return {};
  }
  const std::string text = sys::Dir::open(data_dir).read(relative);
  try {
    const auto choices = nlohmann::json::parse(text).get<std::map<std::string, bool>>();
    return {choices.begin(), choices.end()};
  } catch (const nlohmann::json::exception& error) {
    throw sys::Error(
        fmt::format("the record {} is damaged: {}", data_dir / relative, error.what()),
        R"(write it anew, with true for each volume that the tenant uses: {"/var/lib/kubelet": true})");
  }
}

void save_volume_choices(const sys::Dir& state_dir, const VolumeChoices& choices) {
  if (choices.empty()) {
    return;
  }
  const nlohmann::json record = std::map<std::string, bool>(choices.begin(), choices.end());
  const std::string text = record.dump(2) + '\n';
  if (state_dir.read_if_exists(volume_choices_file) != text) {
    state_dir.replace(volume_choices_file, text, 0600, sys::Durability::synced);
  }
}

}  // namespace ranchshim::tenants
