#include "shim/launcher/health/request.h"

#include "shim/launcher/health/http_client.h"
#include "sys/files.h"
#include "tenants/distro/api_answers.h"

namespace ranchshim::shim {

namespace {

// Throws for as long as there is one to repair.
void repair_crds(HttpClient& client, std::string_view target) {
  HttpAnswer answer;
  try {
    answer = client.get(target);
  } catch (const sys::Error& error) {
    // A cluster with that many is long past its first start.
    if (error.code() == EFBIG) {
      return;
    }
    throw;
  }
  if (answer.status != 200) {
    throw sys::Error(fmt::format("it answers with status {}", answer.status));
  }
  std::vector<std::string> names;
  for (const tenants::CrdRepair& repair : tenants::crd_repairs(answer.body)) {
    client.patch(fmt::format("{}/{}/status", target, repair.name), repair.json_patch);
    names.push_back(repair.name);
  }
  if (!names.empty()) {
    throw sys::Error(fmt::format("not yet established: {}", fmt::join(names, ", ")));
  }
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
  if (!check.listed_kind.empty() && !tenants::has_items(answer.body)) {
    throw sys::Error(fmt::format("there is no {} yet", check.listed_kind));
  }
}

}  // namespace ranchshim::shim
