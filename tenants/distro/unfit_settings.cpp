#include "tenants/distro/unfit_settings.h"

#include <net/if.h>

#include <array>
#include <cmath>

#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

constexpr const char* reach_the_node =
    "name the node's own address instead, and add the port to network.allow_node_ports";

// The sum of the requests of RKE2's static pods.
constexpr sys::Millicores rke2_cpu{1100};
constexpr sys::Bytes rke2_memory = sys::mebibytes(2176);

bool is_server(const TenantView& tenant) {
  return tenant.role() == Role::server;
}

// In a URL or a Go data source name, such as mysql://user:password@tcp(127.0.0.1:3306)/k3s.
bool names_loopback(std::string_view url) {
  const std::size_t at = url.rfind('@');
  return std::ranges::any_of(sys::split(url.substr(at == std::string_view::npos ? 0 : at + 1), "/(),"),
                             [](std::string_view part) {
                               return part.starts_with("127.") || part.starts_with("[::1]") ||
                                      part.substr(0, part.find(':')) == "localhost";
                             });
}

// A Kubernetes quantity, roughly: it is only compared with a limit.
double bytes_of(std::string_view quantity) {
  const std::string text(quantity);
  char* unit = nullptr;
  const double number = std::strtod(text.c_str(), &unit);
  const std::size_t power =
      *unit == '\0' ? std::string_view::npos : std::string_view("kMGT").find(*unit == 'K' ? 'k' : *unit);
  return power == std::string_view::npos
             ? number
             : number * std::pow(unit[1] == 'i' ? 1024 : 1000, static_cast<double>(power + 1));
}

double reserved_memory(const DistroSettings& effective) {
  constexpr std::string_view label = "memory=";
  double sum = 0;
  for (const char* name : {"system-reserved", "kube-reserved"}) {
    const std::string list = effective.flag("kubelet-arg", name).value_or(DistroSettings::Value{}).text;
    for (const std::string_view item : sys::split(list, ", ")) {
      sum += item.starts_with(label) ? bytes_of(item.substr(label.size())) : 0;
    }
  }
  return sum;
}

void check_interface(const TenantView& tenant, std::vector<Finding>& notices) {
  const DistroSettings::Value* const name = tenant.settings.last("flannel-iface");
  if (name == nullptr || name->text == "eth0" || name->text == "lo") {
    return;
  }
  const sys::Error fault(
      fmt::format("{}: flannel-iface is {}, but a tenant has only eth0", name->source, name->text),
      "take that setting out");
  if (::if_nametoindex(name->text.c_str()) != 0) {
    tenant.refuse_first_start(fault, notices);
  } else {
    // The tenant may make it itself, as a VPN does.
    notices.push_back(Finding::warning(fault));
  }
}

void check_bind_address(const TenantView& tenant, std::vector<Finding>& notices) {
  const DistroSettings::Value* const address = tenant.settings.last("bind-address");
  const std::optional<netns::Address> address_in_use = tenant.claims.address;
  if (address == nullptr || address->text == "0.0.0.0" || address->text == "::" || address->text == "::1" ||
      address->text.starts_with("127.") || (address_in_use && address->text == to_string(*address_in_use))) {
    return;
  }
  tenant.refuse_first_start(
      sys::Error(
          fmt::format("{}: bind-address {} is not the tenant's address", address->source, address->text),
          fmt::format(R"(take it out, and set network.publish.api = {{ port = {}, host_ip = "{}" }})",
                      api_port, address->text)),
      notices);
}

void check_loopback(const TenantView& tenant, std::vector<Finding>& notices) {
  const auto datastore = tenant.datastore_endpoint();
  if (datastore && names_loopback(datastore->text)) {
    const sys::Error fault(
        fmt::format("{}: datastore-endpoint is on loopback, which in a tenant is not the node's",
                    datastore->source),
        reach_the_node);
    // A script may start that database itself.
    if (&profile_for_command(tenant.workload.command) == tenant.profile) {
      tenant.refuse_first_start(fault, notices);
    } else {
      notices.push_back(Finding::warning(fault));
    }
  }
  for (const auto& [name, value] : tenant.workload.environment) {
    const std::string lower = sys::lower_case(name);
    if ((lower.ends_with("http_proxy") || lower.ends_with("https_proxy")) && names_loopback(value)) {
      notices.push_back(
          {fmt::format("{} is on loopback, which in a tenant is not the node's", name), reach_the_node});
    }
  }
}

void check_kubeconfig_place(const TenantView& tenant, std::vector<Finding>& notices) {
  const auto chosen = tenant.setting_or_variable("write-kubeconfig", "o", "KUBECONFIG_OUTPUT");
  if (!chosen || tenant.mounts.in_place || tenant.mounts.root == Root::overlay) {
    return;
  }
  const sys::Path path = sys::normal(tenant.workload.workdir / chosen->text);
  if (!map_path(tenant.mounts, path).cover && !map_path(tenant.mounts, sys::real_path(path)).cover) {
    tenant.refuse_first_start(
        sys::Error(fmt::format("{}: write-kubeconfig {} is a file that all tenants share, so one may get "
                               "another's credentials",
                               chosen->source, path),
                   "take it out, and use ranchshim kubeconfig; or give the tenant that folder with "
                   "storage.mounts"),
        notices);
  }
}

void check_address_families(const TenantView& tenant, std::vector<Finding>& notices) {
  const DistroSettings& settings = tenant.settings;
  const auto has_ipv6 = [&](std::string_view key) {
    return std::ranges::any_of(settings.items(key),
                               [](const std::string& item) { return item.find(':') != std::string::npos; });
  };
  // Whoever names an IPv6 address for the node gives the tenant one too.
  if (settings.is_on("disable-agent") || has_ipv6("node-ip")) {
    return;
  }
  for (const char* key : {"cluster-cidr", "service-cidr"}) {
    if (has_ipv6(key)) {
      tenant.refuse_first_start(
          sys::Error(fmt::format("{}: {} has an IPv6 range, but a tenant has only an IPv4 address",
                                 settings.last(key)->source, key),
                     "keep only the IPv4 range"),
          notices);
    }
  }
}

void check_joining(const TenantView& tenant, std::vector<Finding>& notices) {
  const auto server = tenant.server();
  const DistroSettings& settings = tenant.settings;
  if (!server || settings.has("vpn-auth") || settings.has("vpn-auth-file")) {
    return;
  }
  if (is_server(tenant) && !settings.is_on("disable-etcd") && !tenant.datastore_endpoint()) {
    tenant.refuse_first_start(
        sys::Error(fmt::format("{}: this server would join another's etcd, whose members cannot "
                               "reach a tenant's address",
                               server->source),
                   "run one server for each cluster, or let them share a datastore-endpoint"),
        notices);
  } else if (!settings.is_on("disable-agent")) {
    notices.push_back(
        {"pods on the cluster's other nodes cannot reach this tenant's, since its address is private",
         "keep pods that talk to each other on one node, or join the nodes with k3s's vpn-auth"});
  }
}

// Where the tenant's own folders leave it empty, but the node has it.
std::optional<sys::Path> hidden_file(const TenantView& tenant, const DistroSettings& effective) {
  const DistroSettings::Value* const chosen = effective.last("resolv-conf");
  if (chosen == nullptr) {
    return std::nullopt;
  }
  const sys::Path path = sys::normal(tenant.workload.workdir / chosen->text);
  return !map_path(tenant.mounts, path).outside && sys::stat_path(path) ? std::optional(path) : std::nullopt;
}

void check_resolv_conf(const TenantView& tenant, std::vector<Finding>& notices) {
  const DistroSettings::Value* const chosen = tenant.settings.last("resolv-conf");
  if (chosen == nullptr || hidden_file(tenant, tenant.settings)) {
    return;
  }
  const auto outside = map_path(tenant.mounts, sys::normal(tenant.workload.workdir / chosen->text)).outside;
  if (!outside || !sys::stat_path(*outside)) {
    notices.push_back({fmt::format("{}: the tenant has no resolv-conf {}", chosen->source, chosen->text),
                       "take that setting out, or bring the file in with storage.mounts"});
  }
}

}  // namespace

void check_unfit_settings(const TenantView& tenant, std::vector<Finding>& notices) {
  for (const auto check : {check_interface, check_bind_address, check_loopback, check_kubeconfig_place,
                           check_address_families, check_joining, check_resolv_conf}) {
    check(tenant, notices);
  }
  const cgroups::Limits& limits = tenant.config.resources;
  if (const auto fault = find_unfit_limit(tenant, tenant.settings, {limits.memory, limits.cpu})) {
    tenant.refuse_first_start(*fault, notices);
  }
}

std::optional<sys::Error> find_unfit_limit(const TenantView& tenant, const DistroSettings& effective,
                                           const cgroups::Ceiling& ceiling) {
  if (effective.is_on("disable-agent")) {
    return std::nullopt;
  }
  if (ceiling.memory && reserved_memory(effective) >= static_cast<double>(ceiling.memory->count)) {
    return sys::Error(
        fmt::format("kubelet's system-reserved and kube-reserved take all of the tenant's {} of memory",
                    to_string(*ceiling.memory)),
        "lower them: they are taken from the tenant's limit, not from the node; or raise "
        "resources.memory");
  }
  const bool has_usual_static_pods = tenant.profile->distribution == "rke2" && is_server(tenant) &&
                                     !effective.has("control-plane-resource-requests");
  if (has_usual_static_pods &&
      ((ceiling.cpu && *ceiling.cpu < rke2_cpu) || (ceiling.memory && *ceiling.memory < rke2_memory))) {
    return sys::Error(
        fmt::format("RKE2's static pods request {} of CPU and {} of memory, more than the tenant's limits",
                    to_string(rke2_cpu), to_string(rke2_memory)),
        "raise resources.cpu and resources.memory, or lower RKE2's control-plane-resource-requests");
  }
  return std::nullopt;
}

std::optional<GeneratedFile> hidden_resolv_conf(const TenantView& tenant, const DistroSettings& effective) {
  const auto path = hidden_file(tenant, effective);
  return path ? std::optional(GeneratedFile{*path, sys::read_file(*path)}) : std::nullopt;
}

}  // namespace ranchshim::tenants
