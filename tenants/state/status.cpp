#include "tenants/state/status.h"

#include <array>

#include "sys/error.h"
#include "tenants/state/json.h"

namespace ranchshim::tenants {
namespace {

constexpr auto state_names = std::to_array<std::string_view>(
    {"queued", "starting", "ready", "unhealthy", "backoff", "stopping", "stopped"});

// Launchers of other releases share the node, so a word or a field that is missing or new is no error.
template <typename Enum>
Enum named(const Json& name, std::span<const std::string_view> names, Enum unknown) {
  const auto found = std::find(names.begin(), names.end(), name.get<std::string>());
  return found == names.end() ? unknown : static_cast<Enum>(found - names.begin());
}

template <typename Value>
std::optional<Value> optional_of(const Json& json, const char* field) {
  const auto found = json.find(field);
  return found == json.end() || found->is_null() ? std::nullopt : std::optional(found->get<Value>());
}

Json unless_empty(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json json_of(const Exit& exit) {
  return {{"status", exit.status},           {"cause", to_string(exit.cause)},
          {"detail", exit.detail},           {"remedy", unless_empty(exit.remedy)},
          {"time", unless_empty(exit.time)}, {"failed", exit.is_failure()}};
}

Exit exit_of(const Json& json) {
  return {.status = json.at("status"),
          .cause = named<Cause>(json.at("cause"), cause_names, Cause::exited),
          .detail = json.at("detail"),
          .remedy = optional_of<std::string>(json, "remedy").value_or(""),
          .time = optional_of<std::string>(json, "time").value_or(""),
          .was_unasked = json.value("failed", false)};
}

Json json_of(const Wait& wait) {
  return {{"detail", wait.detail}, {"remedy", unless_empty(wait.remedy)}};
}

Json json_of(const Status& status) {
  return {{"name", status.name},
          {"state", to_string(status.state)},
          {"pid", or_null(status.pid)},
          {"launcher_pid", or_null(status.launcher_pid)},
          {"address", to_string(status.address)},
          {"hostname", status.hostname},
          {"profile", status.profile},
          {"version", or_null(status.version)},
          {"data_dir", status.data_dir},
          {"etcd_dir", or_null(status.etcd_dir)},
          {"port_range", text_or_null(status.range)},
          {"ports", ports_as_json(status.ports)},
          {"restarts", status.restarts},
          {"last_exit", status.last_exit ? json_of(*status.last_exit) : Json()},
          {"waiting", status.waiting ? json_of(*status.waiting) : Json()}};
}

netns::Publication publication_of(const Json& json) {
  const auto host_ip = optional_of<std::string>(json, "host_ip");
  return {json.at("name"), netns::parse_protocol(json.at("protocol").get<std::string>()), json.at("port"),
          optional_of<netns::Port>(json, "host_port"),
          host_ip ? std::optional(netns::parse_address(*host_ip)) : std::nullopt};
}

Status status_of(const Json& json) {
  Status status;
  status.name = json.at("name");
  status.state = named<State>(json.at("state"), state_names, State::starting);
  status.pid = optional_of<pid_t>(json, "pid");
  status.launcher_pid = optional_of<pid_t>(json, "launcher_pid");
  status.address = netns::parse_address(json.at("address").get<std::string>());
  status.hostname = json.value("hostname", "");
  status.profile = json.value("profile", "");
  status.data_dir = json.at("data_dir").get<std::string>();
  if (const auto range = optional_of<std::string>(json, "port_range")) {
    status.range = netns::parse_port_range(*range);
  }
  std::transform(json.at("ports").begin(), json.at("ports").end(), std::back_inserter(status.ports),
                 publication_of);
  status.restarts = json.value("restarts", std::uint64_t{0});
  if (!json.value("last_exit", Json()).is_null()) {
    status.last_exit = exit_of(json.at("last_exit"));
  }
  if (const Json wait = json.value("waiting", Json()); !wait.is_null()) {
    status.waiting = {wait.at("detail"), optional_of<std::string>(wait, "remedy").value_or("")};
  }
  return status;
}

}  // namespace

std::string_view to_string(State state) {
  return state_names.at(static_cast<std::size_t>(state));
}

std::string to_json(std::span<const Exit> exits) {
  Json list = Json::array();
  for (const Exit& exit : exits) {
    list.push_back(json_of(exit));
  }
  return dump_page(list);
}

std::vector<Exit> parse_exits(std::string_view json) {
  const Json list = Json::parse(json);
  std::vector<Exit> exits;
  std::transform(list.begin(), list.end(), std::back_inserter(exits), exit_of);
  return exits;
}

Status Status::of(const Identity& identity, const sys::Path& data_dir) {
  Status status;
  status.name = identity.name;
  status.address = identity.address;
  status.hostname = identity.hostname;
  status.profile = identity.profile;
  status.data_dir = data_dir;
  status.range = identity.range;
  status.ports = identity.ports;
  return status;
}

std::string to_json(const Status& status) {
  return dump_page(json_of(status));
}

std::string to_json(std::span<const Status> statuses) {
  Json list = Json::array();
  for (const Status& status : statuses) {
    list.push_back(json_of(status));
  }
  return dump_page(list);
}

Status parse_status(std::string_view json, const sys::Path& file) {
  try {
    return status_of(Json::parse(json));
  } catch (const std::exception& error) {
    throw sys::Error(
        fmt::format("cannot read {}: {}", file, error.what()),
        "use the release of ranchshim that wrote it; or delete it, and its launcher writes it anew");
  }
}

}  // namespace ranchshim::tenants
