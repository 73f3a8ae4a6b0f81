#include "tenants/distro/node_ports.h"

#include "sys/printable.h"
#include "sys/text.h"
#include "tenants/distro/run_settings.h"

namespace ranchshim::tenants {
namespace {

constexpr const char* range_key = "service-node-port-range";
constexpr const char* kubernetes_default = "30000-32767";

std::optional<std::string> chosen_range(const DistroSettings& settings) {
  if (const auto flag = settings.flag("kube-apiserver-arg", range_key)) {
    return flag->text;
  }
  const DistroSettings::Value* const setting = settings.last(range_key);
  return setting != nullptr && !setting->text.empty() ? std::optional(setting->text) : std::nullopt;
}

bool lies_within(std::string_view range, netns::PortRange forwarded) {
  return std::ranges::all_of(sys::split(range, "-"), [&](std::string_view end) {
    return forwarded.contains(sys::parse_number<netns::Port>(end).value_or(0));
  });
}

}  // namespace

std::optional<Finding> judge_node_ports(const TenantView& tenant, bool is_first_start) {
  const netns::ClaimRequest& claims = tenant.claims;
  if ((!claims.range && !claims.auto_range) || tenant.role() == Role::agent) {
    return std::nullopt;
  }
  const DistroSettings settings = settings_for_run(tenant, {}, {}).generated.effective;
  const auto chosen = chosen_range(settings);
  const auto forwarded = claims.range ? netns::forwarded_part(*claims.range) : std::nullopt;
  // A new cluster gets the range as soon as that is picked.
  const bool will_follow = !chosen && !tenant.adopted && !forwarded;
  if (settings.is_on("disable-agent") || settings.is_on("cluster-reset") || will_follow) {
    return std::nullopt;
  }
  const std::string reachable = forwarded ? to_string(*forwarded) : "the forwarded part of its port range";
  const std::string range = sys::printable(chosen.value_or(kubernetes_default));
  constexpr const char* publish = "publish each one in [network.publish], such as web = 30080";
  if (!forwarded || !lies_within(range, *forwarded)) {
    return Finding{
        fmt::format("the cluster gives out NodePorts in {}, and those outside {} do not reach the tenant",
                    range, reachable),
        fmt::format("{}; or set {} to {} in kubernetes.config, and give the Services new NodePorts", publish,
                    range_key, reachable)};
  }
  if (tenant.adopted && is_first_start) {
    return Finding{
        fmt::format(
            "the cluster's Services keep their NodePorts, and those outside {} do not reach the tenant",
            reachable),
        fmt::format("{}; or give the Services new NodePorts", publish)};
  }
  return std::nullopt;
}

}  // namespace ranchshim::tenants
