#include "tenants/state/identity.h"

#include <sys/random.h>

#include <array>
#include <climits>
#include <nlohmann/json.hpp>

#include "sys/directory.h"
#include "tenants/config/kubernetes.h"
#include "tenants/name.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t max_record_size = std::size_t{1} << 20U;
constexpr std::size_t machine_id_bytes = 16;

void require(bool holds, std::string_view field) {
  if (!holds) {
    throw sys::Error(fmt::format("its {} is not valid", field));
  }
}

netns::Port port_of(const Json& number) {
  require(number.is_number_unsigned() && number >= 1 && number <= 65535, "list of ports");
  return number.get<netns::Port>();
}

netns::Publication recorded_port(const Json& entry) {
  netns::Publication publication;
  publication.name = entry.at("name").get<std::string>();
  publication.protocol = netns::parse_protocol(entry.at("protocol").get<std::string>());
  publication.port = port_of(entry.at("port"));
  publication.host_port = port_of(entry.at("host_port"));
  if (!entry.at("host_ip").is_null()) {
    publication.host_ip = netns::parse_address(entry.at("host_ip").get<std::string>());
  }
  return publication;
}

Identity identity_of(const Json& record) {
  Identity identity;
  identity.name = record.at("name").get<std::string>();
  require_valid_name(identity.name);
  identity.address = netns::parse_address(record.at("address").get<std::string>());
  identity.hostname = record.at("hostname").get<std::string>();
  require(!identity.hostname.empty() && identity.hostname.size() <= HOST_NAME_MAX, "hostname");
  identity.machine_id = record.at("machine_id").get<std::string>();
  require(identity.machine_id.size() == 2 * machine_id_bytes &&
              identity.machine_id.find_first_not_of("0123456789abcdef") == std::string::npos,
          "machine_id");
  if (!record.at("port_range").is_null()) {
    identity.range = netns::parse_port_range(record.at("port_range").get<std::string>());
  }
  require(record.at("ports").is_array(), "list of ports");
  for (const Json& entry : record.at("ports")) {
    identity.ports.push_back(recorded_port(entry));
  }
  identity.profile = record.value("profile", "none");
  require_profile_name(identity.profile);
  identity.adopted = record.value("adopted", false);
  identity.external_datastore = record.value("external_datastore", false);
  if (record.contains("id_range")) {
    identity.ids = parse_id_range(record.at("id_range").get<std::string>());
  }
  for (const std::string& target : record.value("volumes", std::vector<std::string>{})) {
    identity.volumes.emplace_back(target);
  }
  if (record.contains("cluster_dir")) {
    identity.cluster_dir = record.at("cluster_dir").get<std::string>();
  }
  return identity;
}

}  // namespace

std::string serialize(const Identity& identity) {
  Json ports = Json::array();
  for (const netns::Publication& port : identity.ports) {
    ports.push_back({{"name", port.name},
                     {"protocol", to_string(port.protocol)},
                     {"port", port.port},
                     {"host_port", port.host_port.value()},
                     {"host_ip", port.host_ip ? Json(to_string(*port.host_ip)) : Json()}});
  }
  Json record{{"format", identity_format},
              {"name", identity.name},
              {"address", to_string(identity.address)},
              {"hostname", identity.hostname},
              {"machine_id", identity.machine_id},
              {"port_range", identity.range ? Json(to_string(*identity.range)) : Json()},
              {"ports", ports},
              {"profile", identity.profile},
              {"adopted", identity.adopted}};
  if (!identity.volumes.empty()) {
    record["volumes"] = identity.volumes;
  }
  if (identity.cluster_dir) {
    record["cluster_dir"] = *identity.cluster_dir;
  }
  if (identity.external_datastore) {
    record["external_datastore"] = true;
  }
  if (identity.ids) {
    record["id_range"] = to_string(*identity.ids);
  }
  return record.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Identity parse_identity(std::string_view text, const sys::Path& file) {
  std::int64_t format = 0;
  try {
    const Json record = Json::parse(text);
    require(record.at("format").is_number_integer() && record.at("format") >= 1, "format");
    format = record.at("format").get<std::int64_t>();
    if (format == identity_format) {
      return identity_of(record);
    }
  } catch (const std::exception& error) {
    throw sys::Error(
        fmt::format("the identity record {} is damaged: {}", file, error.what()),
        "put it back from a backup. Or move it away and set network.address and hostname to what "
        "they were, since etcd's membership is tied to them");
  }
  throw sys::Error(fmt::format("the identity record {} has format {}, and this ranchshim reads format {}",
                               file, format, identity_format),
                   "use the newer ranchshim that wrote it");
}

std::optional<Identity> read_identity(const sys::Path& data_dir) {
  const sys::Path relative = sys::Path(state_folder) / identity_file;
  const auto dir = sys::Dir::open_if_exists(data_dir);
  const auto text = dir ? dir->read_if_exists(relative, max_record_size) : std::nullopt;
  if (!text) {
    return std::nullopt;
  }
  return parse_identity(*text, data_dir / relative);
}

std::optional<Identity> peek_identity(const sys::Path& data_dir) {
  try {
    return read_identity(data_dir);
  } catch (const sys::Error&) {
    return std::nullopt;
  }
}

std::vector<StoredTenant> tenants_stored_in(const sys::Path& parent) {
  std::vector<StoredTenant> tenants;
  if (const auto dir = sys::Dir::open_if_exists(parent)) {
    for (const std::string& name : dir->list()) {
      if (auto identity = peek_identity(parent / name)) {
        tenants.push_back({parent / name, std::move(*identity)});
      }
    }
  }
  return tenants;
}

std::string new_machine_id() {
  std::array<unsigned char, machine_id_bytes> bytes{};
  sys::check(TEMP_FAILURE_RETRY(::getrandom(bytes.data(), bytes.size(), 0)), "draw a machine id");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace ranchshim::tenants
