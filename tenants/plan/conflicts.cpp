#include "tenants/plan/conflicts.h"
#include "tenants/plan/ports.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view health_key = "health.listen";
constexpr const char* own_port = "give each tenant a port of its own";

struct Tenant {
  const Plan* plan;
  std::vector<netns::Publication> ports;
};

sys::Error clash(const Plan& plan, const std::string& key, std::string_view problem, const Plan& other,
                 std::string hint) {
  const std::string text = fmt::format("{} tenant \"{}\" ({})", problem, other.name,
                                       other.config.file.value_or("the command line"));
  const sys::Error error = plan.config.origins.error(key, text, std::move(hint));
  // A default has no line, but its file still needs naming.
  if (plan.config.file && std::string_view(error.what()).starts_with(key + ": ")) {
    return sys::Error(fmt::format("{}: {}", *plan.config.file, error.what()), error.hint());
  }
  return error;
}

// The node's ports that a tenant binds, each under the name of its key.
std::vector<netns::Publication> bound_ports(const Plan& plan) {
  std::vector<netns::Publication> ports = foreseen_ports(plan);
  for (netns::Publication& port : ports) {
    port.name.insert(0, "network.publish.");
  }
  // Of the IPv6 addresses only :: takes IPv4 ports too.
  if (const auto& listen = plan.config.health.listen;
      listen && (!listen->address.is_v6 || to_string(listen->address) == "::")) {
    const netns::Address address =
        listen->address.is_v6 ? netns::Address{} : netns::parse_address(to_string(listen->address));
    ports.push_back({.name = std::string(health_key),
                     .host_port = listen->port,
                     .host_ip = address == netns::Address{} ? std::nullopt : std::optional(address)});
  }
  return ports;
}

std::optional<sys::Error> port_conflict(const Tenant& tenant, const Tenant& other) {
  const auto& other_range = other.plan->claims.range;
  for (const netns::Publication& port : tenant.ports) {
    const bool taken =
        port.host_port &&
        ((other_range && other_range->contains(*port.host_port)) ||
         std::ranges::any_of(other.ports, [&](const auto& theirs) { return netns::collide(port, theirs); }));
    if (taken) {
      return clash(*tenant.plan, port.name, fmt::format("port {} belongs to", *port.host_port), *other.plan,
                   port.name == health_key
                       ? own_port
                       : "give it another host_port, or give each tenant a network.port_range");
    }
  }
  return std::nullopt;
}

std::optional<sys::Error> conflict(const Tenant& later, const Tenant& earlier) {
  const Plan& plan = *later.plan;
  const Plan& other = *earlier.plan;
  if (plan.name == other.name) {
    return clash(plan, "name", "is also that of", other, "give each tenant a name of its own");
  }
  const sys::Path& data_dir = plan.mounts.data_dir;
  if (sys::is_within(data_dir, other.mounts.data_dir) || sys::is_within(other.mounts.data_dir, data_dir)) {
    return clash(plan, "storage.data_dir", fmt::format("{} overlaps {} of", data_dir, other.mounts.data_dir),
                 other, "give each tenant a directory of its own, side by side");
  }
  if (plan.claims.address && plan.claims.address == other.claims.address) {
    return clash(plan, "network.address", fmt::format("{} belongs to", to_string(*plan.claims.address)),
                 other, "give one of them another address");
  }
  if (plan.claims.range && other.claims.range && plan.claims.range->overlaps(*other.claims.range)) {
    return clash(
        plan, "network.port_range",
        fmt::format("{} overlaps {} of", to_string(*plan.claims.range), to_string(*other.claims.range)),
        other, R"(give one of them another range, or "auto")");
  }
  if (const auto& listen = plan.config.health.listen; listen && listen == other.config.health.listen) {
    return clash(plan, std::string(health_key), fmt::format("{} belongs to", to_string(*listen)), other,
                 own_port);
  }
  auto error = port_conflict(later, earlier);
  return error ? error : port_conflict(earlier, later);
}

}  // namespace

std::vector<sys::Error> find_conflicts(std::span<const Plan> plans) {
  std::vector<Tenant> seen;
  std::vector<sys::Error> errors;
  for (const Plan& plan : plans) {
    Tenant tenant{&plan, bound_ports(plan)};
    for (const Tenant& earlier : seen) {
      if (auto error = conflict(tenant, earlier)) {
        errors.push_back(std::move(*error));
      }
    }
    seen.push_back(std::move(tenant));
  }
  return errors;
}

}  // namespace ranchshim::tenants
