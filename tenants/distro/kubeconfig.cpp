#include "tenants/distro/kubeconfig.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sys/error.h"
#include "sys/text.h"
#include "tenants/distro/yaml.h"
#include "tenants/name.h"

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

// k3s keeps its old certificate after a move, and before 1.19 reads no tls-san from a file. It adds a name
// as soon as a client asks for it, but TLS gives a client no way to ask for an address.
bool is_sure_to_be_certified(const KubeconfigTarget& target) {
  const bool is_address = target.host.find(':') != std::string::npos ||
                          target.host.find_first_not_of("0123456789.") == std::string::npos;
  return !is_address && std::ranges::find(target.tls_names, target.host) != target.tls_names.end();
}

}  // namespace

void KubeconfigTarget::aim_at(std::string_view server) {
  constexpr std::string_view scheme = "https://";
  std::string_view name = server.substr(server.starts_with(scheme) ? scheme.size() : 0);
  name.remove_suffix(name.ends_with('/') ? 1 : 0);
  std::uint16_t number = port;
  if (const std::size_t colon = name.rfind(':');
      !is_host(name) && !name.ends_with(']') && colon != std::string_view::npos) {
    number = sys::parse_number<std::uint16_t>(name.substr(colon + 1)).value_or(0);
    name = name.substr(0, colon);
  }
  if (name.starts_with('[') && name.ends_with(']')) {
    name = name.substr(1, name.size() - 2);
  }
  if (!is_host(name) || number == 0) {
    throw sys::Error(fmt::format("\"{}\" is not a host", server),
                     "give a name or an address, and :PORT if it differs");
  }
  host = name;
  port = number;
}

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
  if (!is_sure_to_be_certified(target)) {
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
