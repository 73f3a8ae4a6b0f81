#include "tenants/profiles/kubeconfig.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sys/error.h"
#include "tenants/profiles/yaml.h"

namespace ranchshim::tenants {
namespace {

using Json = nlohmann::ordered_json;

const Json& member(const Json& object, const std::string& key) {
  static const Json missing;
  const auto found = object.find(key);
  return found != object.end() ? *found : missing;
}

// The body of the entry called `name` in the list of that kind: "cluster", "user" or "context".
const Json& entry(const Json& document, const std::string& kind, const Json& name) {
  const Json& list = member(document, kind + "s");
  const auto found =
      std::find_if(list.begin(), list.end(), [&](const Json& item) { return member(item, "name") == name; });
  return member(found != list.end() ? *found : list, kind);
}

Json strings_of(const Json& object, std::initializer_list<const char*> keys) {
  Json kept = Json::object();
  for (const char* key : keys) {
    if (member(object, key).is_string()) {
      kept[key] = member(object, key);
    }
  }
  return kept;
}

Json list_of_one(std::string_view name, const std::string& kind, const Json& body) {
  return Json::array({Json{{"name", name}, {kind, body}}});
}

}  // namespace

std::string published_kubeconfig(std::string_view yaml, std::string_view source,
                                 const KubeconfigTarget& target) {
  const Json document = parse_yaml(yaml, source);
  const Json& context = entry(document, "context", member(document, "current-context"));
  Json cluster =
      strings_of(entry(document, "cluster", member(context, "cluster")), {"certificate-authority-data"});
  // k3s 1.18 writes a user name and a password; later versions, a certificate.
  const Json user =
      strings_of(entry(document, "user", member(context, "user")),
                 {"client-certificate-data", "client-key-data", "token", "username", "password"});
  if (cluster.empty() || user.empty()) {
    throw sys::Error(
        fmt::format("cannot use {}: its current context has no embedded authority or credentials", source),
        "restart the tenant, which writes the file afresh");
  }

  const bool is_ipv6 = target.host.find(':') != std::string_view::npos;
  cluster["server"] = is_ipv6 ? fmt::format("https://[{}]:{}", target.host, target.port)
                              : fmt::format("https://{}:{}", target.host, target.port);
  if (std::ranges::find(target.tls_names, target.host) == target.tls_names.end()) {
    // Every API server's certificate has this name, so verification stays on whatever the address.
    cluster["tls-server-name"] = "kubernetes";
  }
  return to_yaml({
      {"apiVersion", "v1"},
      {"kind", "Config"},
      {"clusters", list_of_one(target.tenant, "cluster", cluster)},
      {"users", list_of_one(target.tenant, "user", user)},
      {"contexts",
       list_of_one(target.tenant, "context", {{"cluster", target.tenant}, {"user", target.tenant}})},
      {"current-context", target.tenant},
  });
}

}  // namespace ranchshim::tenants
