#include "tenants/distro/cluster_record.h"

#include <nlohmann/json.hpp>

#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

constexpr const char* cluster_file = "cluster.json";

}  // namespace

std::optional<ClusterRecord> peek_cluster_record(const sys::Path& data_dir) try {
  const auto dir = sys::Dir::open_if_exists(data_dir);
  const auto text = dir ? dir->read_if_exists(sys::Path(state_folder) / cluster_file) : std::nullopt;
  if (!text) {
    return std::nullopt;
  }
  const auto record = nlohmann::ordered_json::parse(*text);
  return ClusterRecord{.version = parse_version(record.at("version").get<std::string>()).value(),
                       .in_use = record.value("in_use", SettingTexts{}),
                       .withheld = record.value("withheld", SettingTexts{}),
                       .reserves_cpu = record.value("reserves_cpu", false),
                       .rancher = parse_version(record.value("rancher_version", ""))};
} catch (const std::exception&) {
  return std::nullopt;
}

std::optional<std::string> last_version(const sys::Path& data_dir) {
  const auto record = peek_cluster_record(data_dir);
  return record ? std::optional(to_string(record->rancher.value_or(record->version))) : std::nullopt;
}

void save_cluster_record(const sys::Dir& state_dir, const ClusterRecord& record) {
  using Json = nlohmann::ordered_json;
  Json fields{{"version", to_string(record.version)},
              {"in_use", record.in_use},
              {"withheld", record.withheld},
              {"reserves_cpu", record.reserves_cpu}};
  if (record.rancher) {
    fields["rancher_version"] = to_string(*record.rancher);
  }
  const std::string text = fields.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  if (state_dir.read_if_exists(cluster_file) != text) {
    state_dir.replace(cluster_file, text, 0600, sys::Durability::synced);
  }
}

}  // namespace ranchshim::tenants
