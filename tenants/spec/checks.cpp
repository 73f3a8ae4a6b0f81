#include "tenants/spec/checks.h"

#include <array>

#include "tenants/places.h"
#include "tenants/spec/ports.h"

namespace ranchshim::tenants {
namespace {

std::string setting(const DistroSettings& settings, std::string_view key, const std::string& fallback) {
  const DistroSettings::Value* const value = settings.last(key);
  return value != nullptr ? value->text : fallback;
}

Check api_server_check(const Plan& plan, std::string_view path) {
  const DistroSettings& settings = plan.kubernetes.settings;
  const sys::Path usual = sys::Path(data_mount_point) / plan.profile->distribution;
  const sys::Path tls = plan.workload.workdir / setting(settings, "data-dir", usual) / "server/tls";
  const std::string address = setting(settings, "bind-address", "0.0.0.0");
  Check check = parse_check_url(
      fmt::format("https://{}:{}{}",
                  address == "0.0.0.0" || address.find(':') != std::string::npos ? "127.0.0.1" : address,
                  setting(settings, plan.profile->api_port_setting, std::to_string(api_port)), path));
  // The server is not verified: an expired certificate has a clearer report than a failing check.
  check.cert_file = tls / "client-admin.crt";
  check.key_file = tls / "client-admin.key";
  return check;
}

bool has_api_server(const Plan& plan) {
  const DistroSettings& settings = plan.kubernetes.settings;
  return plan.profile->is_kubernetes() && !settings.is_on("disable-apiserver") &&
         !settings.is_on("cluster-reset");
}

Check kubelet_check(const DistroSettings& settings) {
  const auto port = settings.flag("kubelet-arg", "healthz-port");
  return parse_check_url(fmt::format("http://127.0.0.1:{}/healthz", port ? port->text : "10248"));
}

// A script of the user's may switch the agent off out of our sight, and Rancher did so itself before 2.5.
bool surely_has_node(const Plan& plan) {
  const auto rancher = rancher_version(*plan.profile, plan.workload.environment);
  return &profile_for_command(plan.workload.command) == plan.profile &&
         !plan.kubernetes.settings.is_on("disable-agent") && (!rancher || *rancher >= Version{2, 5});
}

bool is_kubelet_checkable(const DistroSettings& settings) {
  const auto port = settings.flag("kubelet-arg", "healthz-port");
  return !(port && port->text == "0") &&
         std::ranges::none_of(
             std::array{"config", "config-dir", "healthz-bind-address"},
             [&](const char* flag) { return settings.flag("kubelet-arg", flag).has_value(); });
}

}  // namespace

std::vector<Check> profile_checks(const Plan& plan) {
  const Profile& profile = *plan.profile;
  if (!has_api_server(plan)) {
    return {};
  }
  if (role_of(profile, plan.workload.command) == Role::agent) {
    return {kubelet_check(plan.kubernetes.settings)};
  }
  std::vector<Check> checks{api_server_check(plan, "/readyz")};
  if (!profile.health_path.empty()) {
    checks.push_back(parse_check_url(
        fmt::format("http://127.0.0.1:{}{}", listen_port(plan, profile.ports.front()), profile.health_path)));
    // Rancher audits each request for that path. One for this it redirects to https before it audits.
    checks.back().target_once_ready = "/";
  }
  return checks;
}

std::vector<Check> profile_start_checks(const Plan& plan) {
  const DistroSettings& settings = plan.kubernetes.settings;
  if (!has_api_server(plan) || role_of(*plan.profile, plan.workload.command) == Role::agent) {
    return {};
  }
  std::vector<Check> checks{
      api_server_check(plan, settings.is_on("disable-controller-manager")
                                 ? "/api/v1/namespaces/default"
                                 : "/api/v1/namespaces/default/serviceaccounts/default")};
  checks.back().required_file =
      plan.workload.workdir / setting(settings, "write-kubeconfig", std::string(plan.profile->kubeconfig));
  if (surely_has_node(plan)) {
    checks.push_back(api_server_check(plan, "/api/v1/nodes?limit=1"));
    checks.back().listed_kind = "Node";
    // After a restart the Node is still there from the last run.
    if (is_kubelet_checkable(settings)) {
      checks.push_back(kubelet_check(settings));
    }
  }
  return checks;
}

std::vector<Check> profile_repairs(const Plan& plan) {
  if (!has_api_server(plan) || role_of(*plan.profile, plan.workload.command) == Role::agent) {
    return {};
  }
  Check check = api_server_check(plan, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
  check.repairs_crds = true;
  return {check};
}

}  // namespace ranchshim::tenants
