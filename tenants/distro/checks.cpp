#include "tenants/distro/checks.h"

#include <array>

#include "tenants/distro/ports.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

std::string setting(const DistroSettings& settings, std::string_view key, const std::string& fallback) {
  const DistroSettings::Value* const value = settings.last(key);
  return value != nullptr ? value->text : fallback;
}

Check api_server_check(const TenantView& tenant, std::string_view path) {
  const DistroSettings& settings = tenant.settings;
  const sys::Path usual = sys::Path(data_mount_point) / tenant.profile->distribution;
  const sys::Path tls = tenant.workload.workdir / setting(settings, "data-dir", usual) / "server/tls";
  const std::string address = setting(settings, "bind-address", "0.0.0.0");
  Check check = parse_check_url(
      fmt::format("https://{}:{}{}",
                  address == "0.0.0.0" || address.find(':') != std::string::npos ? "127.0.0.1" : address,
                  setting(settings, tenant.profile->api_port_setting, std::to_string(api_port)), path));
  // The server is not verified: an expired certificate has a clearer report than a failing check.
  check.cert_file = tls / "client-admin.crt";
  check.key_file = tls / "client-admin.key";
  return check;
}

bool has_api_server(const TenantView& tenant) {
  const DistroSettings& settings = tenant.settings;
  return tenant.profile->is_kubernetes() && !settings.is_on("disable-apiserver") &&
         !settings.is_on("cluster-reset");
}

Check kubelet_check(const DistroSettings& settings) {
  const auto port = settings.flag("kubelet-arg", "healthz-port");
  return parse_check_url(fmt::format("http://127.0.0.1:{}/healthz", port ? port->text : "10248"));
}

// A script of the user's may switch the agent off out of our sight, and Rancher did so itself before 2.5.
bool surely_has_node(const TenantView& tenant) {
  const auto rancher = rancher_version(*tenant.profile, tenant.workload.environment);
  return &profile_for_command(tenant.workload.command) == tenant.profile &&
         !tenant.settings.is_on("disable-agent") && (!rancher || *rancher >= Version{2, 5});
}

bool is_kubelet_checkable(const DistroSettings& settings) {
  const auto port = settings.flag("kubelet-arg", "healthz-port");
  return !(port && port->text == "0") &&
         std::ranges::none_of(
             std::array{"config", "config-dir", "healthz-bind-address"},
             [&](const char* flag) { return settings.flag("kubelet-arg", flag).has_value(); });
}

}  // namespace

std::vector<Check> profile_checks(const TenantView& tenant) {
  const Profile& profile = *tenant.profile;
  if (!has_api_server(tenant)) {
    return {};
  }
  if (role_of(profile, tenant.workload.command) == Role::agent) {
    return {kubelet_check(tenant.settings)};
  }
  std::vector<Check> checks{api_server_check(tenant, "/readyz")};
  if (!profile.health_path.empty()) {
    checks.push_back(parse_check_url(fmt::format(
        "http://127.0.0.1:{}{}", listen_port(tenant, profile.ports.front()), profile.health_path)));
    // Rancher audits each request for that path. One for this it redirects to https before it audits.
    checks.back().target_once_ready = "/";
  }
  return checks;
}

std::vector<Check> profile_start_checks(const TenantView& tenant) {
  const DistroSettings& settings = tenant.settings;
  if (!has_api_server(tenant) || tenant.role() == Role::agent) {
    return {};
  }
  std::vector<Check> checks{
      api_server_check(tenant, settings.is_on("disable-controller-manager")
                                   ? "/api/v1/namespaces/default"
                                   : "/api/v1/namespaces/default/serviceaccounts/default")};
  checks.back().required_file = tenant.workload.workdir / setting(settings, "write-kubeconfig",
                                                                  std::string(tenant.profile->kubeconfig));
  if (surely_has_node(tenant)) {
    checks.push_back(api_server_check(tenant, "/api/v1/nodes?limit=1"));
    checks.back().listed_kind = "Node";
    // After a restart the Node is still there from the last run.
    if (is_kubelet_checkable(settings)) {
      checks.push_back(kubelet_check(settings));
    }
  }
  return checks;
}

std::vector<Check> profile_repairs(const TenantView& tenant) {
  if (!has_api_server(tenant) || tenant.role() == Role::agent) {
    return {};
  }
  Check check = api_server_check(tenant, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
  check.repairs_crds = true;
  return {check};
}

}  // namespace ranchshim::tenants
