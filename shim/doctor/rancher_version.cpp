#include "shim/doctor/rancher_version.h"

#include "sys/text.h"

namespace ranchshim::shim::doctor {

std::optional<RancherVersion> rancher_version(const tenants::Plan& plan) {
  const auto variable = plan.workload.environment.find("CATTLE_SERVER_VERSION");
  if (plan.profile->name != "rancher" || variable == plan.workload.environment.end()) {
    return std::nullopt;
  }
  const std::string_view text = variable->second;
  const auto parts = sys::split(text.substr(0, text.find_first_of("-+")), "v.");
  const auto part = [&](std::size_t index) {
    return index < parts.size() ? sys::parse_number<unsigned>(parts[index]) : std::nullopt;
  };
  const auto major = part(0);
  const auto minor = part(1);
  if (!major || !minor) {
    return std::nullopt;
  }
  // A branch's head comes after all its releases.
  return RancherVersion{*major, *minor, part(2).value_or(~0U)};
}

}  // namespace ranchshim::shim::doctor
