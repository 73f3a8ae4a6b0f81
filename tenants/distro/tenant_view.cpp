#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

std::optional<DistroSettings::Value> TenantView::setting_or_variable(std::string_view key,
                                                                     std::string_view short_flag,
                                                                     std::string_view variable) const {
  for (const std::string_view each : {short_flag, key}) {
    if (const DistroSettings::Value* value = settings.last(each)) {
      return *value;
    }
  }
  const auto found = workload.environment.find(
      fmt::format("{}_{}", profile->distribution == "rke2" ? "RKE2" : "K3S", variable));
  return found != workload.environment.end() && !found->second.empty()
             ? std::optional(DistroSettings::Value{found->second, found->first})
             : std::nullopt;
}

void TenantView::refuse_first_start(const sys::Error& fault, std::vector<Finding>& notices) const {
  if (!record) {
    throw fault;
  }
  notices.push_back(Finding::warning(fault));
}

std::optional<DistroSettings::Value> TenantView::server() const {
  const auto found = setting_or_variable("server", "s", "URL");
  // Rancher's image, in 2.5 and early 2.6, has K3S_URL=K3S_URL_amd64, left over from its build.
  return found && found->text.starts_with("K3S_URL_") ? std::nullopt : found;
}

}  // namespace ranchshim::tenants
