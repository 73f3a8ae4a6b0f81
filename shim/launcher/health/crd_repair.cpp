#include "shim/launcher/health/crd_repair.h"

#include "sys/units.h"
#include "tenants/distro/kubeconfig.h"
#include "tenants/state/json.h"

namespace ranchshim::shim {

using tenants::Json;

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

Json list_crds(HttpClient& client, std::string_view target) try {
  const HttpAnswer answer = client.get(target);
  if (answer.status != 200) {
    throw sys::Error(fmt::format("it answers with status {}", answer.status));
  }
  // The schemas are nearly all of it.
  return Json::parse(answer.body,
                     [](int, Json::parse_event_t event, const Json& parsed) {
                       return event != Json::parse_event_t::key ||
                              (parsed != "spec" && parsed != "managedFields" && parsed != "annotations");
                     })
      .at("items");
} catch (const sys::Error& error) {
  // A cluster with that many is long past its first start.
  if (error.code() == EFBIG) {
    return Json::array();
  }
  throw;
}

}  // namespace

void repair_crds(HttpClient& client, std::string_view target) {
  std::vector<std::string> names;
  for (const Json& crd : list_crds(client, target)) {
    const std::string name = crd.at("metadata").at("name");
    const auto place = stuck_condition(crd);
    // The name is the tenant's text, and goes into a request.
    if (!place || !tenants::is_host(name)) {
      continue;
    }
    const std::string condition = fmt::format("/status/conditions/{}/", *place);
    const std::string message = "not established at " + sys::timestamp(std::time(nullptr));
    client.patch(fmt::format("{}/{}/status", target, name),
                 tenants::dump_line(
                     Json::array({{{"op", "test"}, {"path", condition + "status"}, {"value", "False"}},
                                  {{"op", "add"}, {"path", condition + "message"}, {"value", message}}})));
    names.push_back(name);
  }
  if (!names.empty()) {
    throw sys::Error(fmt::format("not yet established: {}", fmt::join(names, ", ")));
  }
}

}  // namespace ranchshim::shim
