#include "tenants/plan/checks.h"

#include "tenants/places.h"
#include "tenants/plan/ports.h"

namespace ranchshim::tenants {
namespace {

std::string setting(const Settings& settings, std::string_view key, const std::string& fallback) {
  const Settings::Value* const value = settings.last(key);
  return value != nullptr ? value->text : fallback;
}

Check api_server_check(const Plan& plan) {
  const Settings& settings = plan.kubernetes.settings;
  const sys::Path usual = sys::Path(data_mount_point) / plan.profile->distribution;
  const sys::Path tls = plan.workload.workdir / setting(settings, "data-dir", usual) / "server/tls";
  const std::string address = setting(settings, "bind-address", "0.0.0.0");
  Check check = parse_check_url(
      fmt::format("https://{}:{}/readyz",
                  address == "0.0.0.0" || address.find(':') != std::string::npos ? "127.0.0.1" : address,
                  setting(settings, plan.profile->api_port_setting, std::to_string(api_port))));
  // The server is not verified: an expired certificate has a clearer report than a failing check.
  check.cert_file = tls / "client-admin.crt";
  check.key_file = tls / "client-admin.key";
  return check;
}

}  // namespace

std::vector<Check> profile_checks(const Plan& plan) {
  const Profile& profile = *plan.profile;
  const Settings& settings = plan.kubernetes.settings;
  if (!profile.is_kubernetes() || settings.is_on("disable-apiserver") || settings.is_on("cluster-reset")) {
    return {};
  }
  if (role_of(profile, plan.workload.command) == Role::agent) {
    const auto port = settings.flag("kubelet-arg", "healthz-port");
    return {parse_check_url(fmt::format("http://127.0.0.1:{}/healthz", port ? port->text : "10248"))};
  }
  std::vector<Check> checks{api_server_check(plan)};
  if (!profile.health_path.empty()) {
    checks.push_back(parse_check_url(
        fmt::format("http://127.0.0.1:{}{}", listen_port(plan, profile.ports.front()), profile.health_path)));
  }
  return checks;
}

}  // namespace ranchshim::tenants
