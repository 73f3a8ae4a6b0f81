#include "tenants/distro/api_answers.h"

#include <ctime>
#include <optional>

#include <fmt/format.h>

#include "sys/units.h"
#include "tenants/name.h"
#include "tenants/state/json.h"

namespace ranchshim::tenants {
namespace {

// The place of its condition Established, where that is false although its names are accepted.
std::optional<std::size_t> stuck_condition(const Json& crd) {
  bool is_accepted = false;
  std::optional<std::size_t> place;
  const Json conditions = crd.value(Json::json_pointer("/status/conditions"), Json::array());
  for (std::size_t index = 0; index < conditions.size(); ++index) {
    const std::string type = conditions.at(index).value("type", "");
    const bool holds = conditions.at(index).value("status", "") == "True";
    is_accepted = is_accepted || (type == "NamesAccepted" && holds);
    place = type == "Established" && !holds ? index : place;
  }
  return is_accepted ? place : std::nullopt;
}

}  // namespace

bool has_items(const std::string& list) {
  const Json parsed = Json::parse(list, nullptr, false);
  return parsed.is_object() && !parsed.value("items", Json()).empty();
}

std::vector<CrdRepair> crd_repairs(const std::string& list) {
  // The schemas are nearly all of it.
  const Json parsed = Json::parse(list, [](int, Json::parse_event_t event, const Json& key) {
    return event != Json::parse_event_t::key ||
           (key != "spec" && key != "managedFields" && key != "annotations");
  });
  std::vector<CrdRepair> repairs;
  for (const Json& crd : parsed.at("items")) {
    const std::string name = crd.at("metadata").at("name");
    const auto place = stuck_condition(crd);
    // The name is the tenant's text, and goes into a request.
    if (!place || !is_host(name)) {
      continue;
    }
    const std::string condition = fmt::format("/status/conditions/{}/", *place);
    const std::string message = "not established at " + sys::timestamp(std::time(nullptr));
    repairs.push_back({name, dump_line(Json::array(
                                 {{{"op", "test"}, {"path", condition + "status"}, {"value", "False"}},
                                  {{"op", "add"}, {"path", condition + "message"}, {"value", message}}}))});
  }
  return repairs;
}

}  // namespace ranchshim::tenants
