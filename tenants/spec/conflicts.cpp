#include "tenants/spec/conflicts.h"

#include <set>

#include "sys/files.h"
#include "tenants/distro/ports.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view health_key = "health.listen";

// A port of the node that a tenant binds.
struct Binding {
  std::string key;
  netns::Protocol protocol;
  netns::Port port;
  netns::IpAddress address;
};

struct Tenant {
  const DryRun* plan;
  std::vector<Binding> bindings;
};

struct Clash {
  const DryRun* plan;  // that the error points at
  std::string key;
  sys::Error error;
};

Clash clash(const DryRun& plan, const std::string& key, std::string_view problem, const DryRun& other,
            std::string hint) {
  const std::string text = fmt::format("{} tenant \"{}\" ({})", problem, other.reservation.name,
                                       other.config.file.value_or("the command line"));
  const sys::Error error = plan.config.origins.error(key, text, std::move(hint));
  // A default has no line, but its file still needs naming.
  return {&plan, key, plan.config.file ? error.at(*plan.config.file) : error};
}

std::vector<Binding> bindings_of(const DryRun& plan) {
  std::vector<Binding> bindings;
  for (const netns::Publication& port : foreseen_ports(plan.reservation.claims)) {
    if (port.host_port) {
      bindings.push_back({"network.publish." + port.name, port.protocol, *port.host_port,
                          netns::parse_ip_address(port.host_ip ? to_string(*port.host_ip) : "::")});
    }
  }
  if (const auto& listen = plan.config.health.listen) {
    bindings.push_back({std::string(health_key), netns::Protocol::tcp, listen->port, listen->address});
  }
  return bindings;
}

// :: takes a port on every address, and 0.0.0.0 on those of IPv4.
bool covers(const netns::IpAddress& wide, const netns::IpAddress& narrow) {
  return wide == narrow || (wide.bytes == netns::IpAddress{}.bytes && (wide.is_v6 || !narrow.is_v6));
}

std::optional<Clash> port_conflict(const Tenant& tenant, const Tenant& other) {
  const auto& other_range = other.plan->reservation.claims.range;
  for (const Binding& ours : tenant.bindings) {
    const auto collides = [&](const Binding& theirs) {
      return ours.protocol == theirs.protocol && ours.port == theirs.port &&
             (covers(ours.address, theirs.address) || covers(theirs.address, ours.address));
    };
    if ((other_range && other_range->contains(ours.port)) || std::ranges::any_of(other.bindings, collides)) {
      return clash(*tenant.plan, ours.key, fmt::format("port {} belongs to", ours.port), *other.plan,
                   ours.key == health_key
                       ? "give each tenant a port of its own"
                       : "give it another host_port, or give each tenant a network.port_range");
    }
  }
  return std::nullopt;
}

std::optional<Clash> conflict(const Tenant& later, const Tenant& earlier) {
  const DryRun& plan = *later.plan;
  const DryRun& other = *earlier.plan;
  if (plan.reservation.name == other.reservation.name) {
    return clash(plan, "name", "is also that of", other, "give each tenant a name of its own");
  }
  const sys::Path& data_dir = plan.reservation.storage.data_dir;
  if (sys::is_within(data_dir, other.reservation.storage.data_dir) ||
      sys::is_within(other.reservation.storage.data_dir, data_dir)) {
    return clash(plan, "storage.data_dir",
                 fmt::format("{} overlaps {} of", data_dir, other.reservation.storage.data_dir), other,
                 "give each tenant a directory of its own, side by side");
  }
  if (plan.reservation.claims.address &&
      plan.reservation.claims.address == other.reservation.claims.address) {
    return clash(plan, "network.address",
                 fmt::format("{} belongs to", to_string(*plan.reservation.claims.address)), other,
                 "give one of them another address");
  }
  if (plan.reservation.claims.range && other.reservation.claims.range &&
      plan.reservation.claims.range->overlaps(*other.reservation.claims.range)) {
    return clash(plan, "network.port_range",
                 fmt::format("{} overlaps {} of", to_string(*plan.reservation.claims.range),
                             to_string(*other.reservation.claims.range)),
                 other, R"(give one of them another range, or "auto")");
  }
  auto found = port_conflict(later, earlier);
  return found ? found : port_conflict(earlier, later);
}

// A port with no host_ip is bound on every address of both families, whatever the node's settings.
bool shares_address(const netns::IpAddress& listen, std::optional<netns::Address> host_ip) {
  return !host_ip || (covers(listen, netns::parse_ip_address(to_string(*host_ip))) &&
                      !(listen.is_v6 && sys::read_file_if_exists("/proc/sys/net/ipv6/bindv6only") == "1\n"));
}

}  // namespace

std::vector<FileError> find_conflicts(std::span<const DryRun> plans) {
  std::vector<Tenant> seen;
  std::vector<FileError> errors;
  std::set<std::pair<const DryRun*, std::string>> reported;
  for (const DryRun& plan : plans) {
    Tenant tenant{&plan, bindings_of(plan)};
    for (const Tenant& earlier : seen) {
      if (auto found = conflict(tenant, earlier); found && reported.emplace(found->plan, found->key).second) {
        errors.push_back({plan.config.file.value_or(""), std::move(found->error)});
      }
    }
    seen.push_back(std::move(tenant));
  }
  return errors;
}

void require_free_health_port(const Config& config, const netns::ClaimRequest& claims) {
  const auto& listen = config.health.listen;
  if (!listen) {
    return;
  }
  bool is_published = false;
  for (const netns::Publication& port : foreseen_ports(claims)) {
    if (port.protocol != netns::Protocol::tcp || port.host_port != listen->port) {
      continue;
    }
    if (shares_address(listen->address, port.host_ip)) {
      throw config.origins.error(
          health_key, fmt::format("port {} is where this tenant publishes {}", listen->port, port.name),
          fmt::format("choose another port, or give network.publish.{} another host_port", port.name));
    }
    is_published = true;
  }
  // The range leaves a port that is published on one address free on the others.
  if (!is_published && claims.range && claims.range->contains(listen->port)) {
    throw config.origins.error(
        health_key,
        fmt::format("port {} is in this tenant's own port range, {}", listen->port, to_string(*claims.range)),
        "choose a port outside that range");
  }
}

}  // namespace ranchshim::tenants
