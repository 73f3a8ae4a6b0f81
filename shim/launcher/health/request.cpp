#include "shim/launcher/health/request.h"

#include "shim/launcher/health/crd_repair.h"
#include "shim/launcher/health/http_client.h"
#include "sys/files.h"
#include "tenants/state/json.h"

namespace ranchshim::shim {

using tenants::Json;

namespace {

bool has_items(const std::string& body) {
  const Json list = Json::parse(body, nullptr, false);
  return list.is_object() && !list.value("items", Json()).empty();
}

}  // namespace

void make_request(int socket, const tenants::Check& check) {
  if (check.required_file && !sys::stat_path(*check.required_file)) {
    throw sys::Error(fmt::format("{} has not been written", *check.required_file));
  }
  HttpClient client(socket, check);
  if (check.kind == tenants::Check::Kind::tcp) {
    return;
  }
  if (check.repairs_crds) {
    repair_crds(client, check.target);
    return;
  }
  const HttpAnswer answer =
      check.listed_kind.empty() ? client.get_status(check.target) : client.get(check.target);
  const unsigned first_failure = check.target == check.target_once_ready ? 500 : 400;
  if (answer.status < 200 || answer.status >= first_failure) {
    throw sys::Error(fmt::format("it answers with status {}", answer.status));
  }
  if (!check.listed_kind.empty() && !has_items(answer.body)) {
    throw sys::Error(fmt::format("there is no {} yet", check.listed_kind));
  }
}

}  // namespace ranchshim::shim
