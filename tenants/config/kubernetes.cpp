#include "tenants/config/kubernetes.h"

#include <algorithm>
#include <array>

#include "netns/address.h"
#include "sys/text.h"
#include "tenants/name.h"

namespace ranchshim::tenants {
namespace {

std::string read_setting_text(const Value& value) {
  if (value.kind == Value::Kind::table || value.kind == Value::Kind::array) {
    throw value.wrong_type("a single value or a list of them", R"("value" or ["first", "second"])");
  }
  return value.kind == Value::Kind::real ? value.text : value.as_word();
}

SettingValue read_setting(const Value& value) {
  switch (value.kind) {
    case Value::Kind::array:
      return value.as_list(read_setting_text);
    case Value::Kind::boolean:
      return value.as_boolean();
    case Value::Kind::integer:
      return sys::parse_number<std::int64_t>(value.text).value();
    default:
      return read_setting_text(value);
  }
}

}  // namespace

void require_profile_name(std::string_view name) {
  constexpr std::array<std::string_view, 4> names{"rancher", "k3s", "rke2", "none"};
  if (std::ranges::find(names, name) == names.end()) {
    throw sys::Error(fmt::format("there is no profile \"{}\"", name), "use auto, rancher, k3s, rke2 or none");
  }
}

std::optional<std::string> read_profile(const Value& value) {
  const std::string name = sys::lower_case(value.as_string());
  if (name == "auto") {
    return std::nullopt;
  }
  value.parsed_by([&](std::string_view) { require_profile_name(name); });
  return name;
}

LeaderElection read_leader_election(const Value& value) {
  return static_cast<LeaderElection>(value.as_choice({"relaxed", "off", "default", "auto"}));
}

std::string read_tls_name(const Value& value) {
  const std::string_view name = value.as_string();
  if (!is_host(name.starts_with("*.") ? name.substr(2) : name)) {
    throw value.error(fmt::format("\"{}\" is not a host name or an address", name),
                      "write it with no scheme and no port, as in acme.example.com");
  }
  return value.text;
}

std::string read_advertise_address(const Value& value) {
  const netns::Address address = value.parsed_by(netns::parse_address);
  if (address.is_loopback() || address.bits == 0) {
    throw value.error("an API server cannot advertise that address",
                      "give the address at which agents reach this node");
  }
  return to_string(address);
}

std::string read_inner_range(const Value& value) {
  const netns::Subnet subnet = value.parsed_by(netns::parse_subnet);
  if (subnet.prefix == 32) {
    throw value.error("is a single address", "give a subnet, such as 10.42.0.0/16");
  }
  return to_string(subnet);
}

std::string read_minor_version(const Value& value) {
  // As a number, 1.20 would be 1.2.
  const auto parts = sys::split(sys::trim(value.text), "v.+");
  const auto major = parts.size() >= 2 ? sys::parse_number<unsigned>(parts[0]) : std::nullopt;
  const auto minor = parts.size() >= 2 ? sys::parse_number<unsigned>(parts[1]) : std::nullopt;
  if (value.kind != Value::Kind::string || !major || !minor) {
    throw value.error("is not a minor version in quotes", R"(write it as allow_version = "1.21")");
  }
  return fmt::format("{}.{}", *major, *minor);
}

SettingMap read_passed_settings(const Value& value) {
  SettingMap settings;
  for (const Value& item : value.as_table()) {
    if (item.name.empty() || item.name.starts_with('-') ||
        item.name.find_first_of("= ") != std::string::npos) {
      throw item.error("is not the name of a setting",
                       R"(write it as in config.yaml: disable = ["traefik"])");
    }
    settings[item.name] = read_setting(item);
  }
  return settings;
}

}  // namespace ranchshim::tenants
