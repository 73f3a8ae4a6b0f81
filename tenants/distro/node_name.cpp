#include "tenants/distro/node_name.h"

#include <sys/utsname.h>

#include <climits>

#include "sys/directory.h"
#include "sys/files.h"
#include "sys/printable.h"
#include "sys/text.h"
#include "tenants/distro/certificate.h"
#include "tenants/distro/node_paths.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t small_file = std::size_t{1} << 20U;
// with-node-id appends a dash and eight hex digits.
constexpr std::size_t node_id_size = 8;

// A file of the cluster's, or nothing where it is missing, behind a symlink or out of reach.
std::optional<std::string> read_cluster_file(const TenantView& tenant, const sys::Path& relative) try {
  const MappedPath mapped = map_path(tenant.mounts, tenant.places().cluster_dir / relative);
  const auto top = mapped.cover ? map_path(tenant.mounts, *mapped.cover).outside : std::nullopt;
  return top ? sys::Dir::open(*top).read_if_exists(mapped.inside.lexically_relative(*mapped.cover),
                                                   small_file)
             : std::nullopt;
} catch (const sys::Error&) {
  return std::nullopt;
}

// kubelet gets this certificate anew at every start.
std::optional<std::string> last_node_name(const TenantView& tenant) {
  constexpr std::string_view prefix = "CN=system:node:";
  const CertificateFile file =
      parse_certificates(read_cluster_file(tenant, "agent/client-kubelet.crt").value_or(""));
  for (const Certificate& certificate : file.certificates) {
    for (const std::string_view part : sys::split(certificate.subject, ",")) {
      if (part.starts_with(prefix) && part.size() > prefix.size() &&
          part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.", prefix.size()) ==
              std::string_view::npos) {
        return std::string(part.substr(prefix.size()));
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> chosen_node_name(const TenantView& tenant) {
  const auto chosen = tenant.setting_or_variable("node-name", "", "NODE_NAME");
  return chosen ? std::optional(sys::lower_case(chosen->text)) : std::nullopt;
}

std::optional<Finding> keep_name(const TenantView& tenant, const std::string& name, KeptNode& node) {
  const auto chosen = chosen_node_name(tenant);
  const std::string next = chosen.value_or(sys::lower_case(tenant.hostname));
  if (next == name) {
    return std::nullopt;
  }
  if (!chosen && !tenant.config.hostname && name.size() <= HOST_NAME_MAX) {
    node.hostname = name;
    return std::nullopt;
  }
  return Finding{
      fmt::format(
          R"(the cluster's node is "{}", and as "{}" it would become a second Node, without the first one's pods)",
          name, sys::printable(next)),
      fmt::format(
          "set {0}'s node-name to \"{1}\"{2}", tenant.profile->distribution, name,
          chosen ? ", or delete the old Node afterwards" : "; for a new Node, set it to the new name"),
      !chosen};
}

// Until 1.20 a server keeps them in the clear, as "PASSWORD,NAME,NAME,".
std::optional<std::string> password_on_server(const TenantView& tenant, const std::string& name) {
  const std::string passwords = read_cluster_file(tenant, "server/cred/node-passwd").value_or("");
  for (const std::string_view line : sys::split(passwords, "\n")) {
    if (const auto fields = sys::split(line, ","); fields.size() >= 2 && fields[1] == name) {
      return fmt::format("{}\n", fields[0]);
    }
  }
  return std::nullopt;
}

// Only where this very machine was the node: any other's password is not the tenant's to know.
std::optional<std::string> password_on_machine(const std::string& name) try {
  utsname names{};
  sys::check(::uname(&names), "read the hostname");
  return sys::lower_case(names.nodename) == name
             ? sys::read_file_if_exists(sys::Path(node_password_folder) / "password")
             : std::nullopt;
} catch (const sys::Error&) {
  return std::nullopt;
}

void add_first_file(KeptNode& node, std::string_view name, const std::string& content) {
  node.files[private_directory(node_password_folder).source / name] = content;
}

std::optional<Finding> keep_password(const TenantView& tenant, const std::string& name,
                                     const std::string& host, KeptNode& node) {
  const sys::Path file = sys::Path(node_password_folder) / "password";
  const auto kept = map_path(tenant.mounts, file).outside;
  // k3s moves this one into place itself.
  const sys::Path handed_in = "agent/node-password.txt";
  if ((kept && sys::stat_path(*kept)) || (tenant.mounts.in_place && sys::stat_path(file)) ||
      read_cluster_file(tenant, handed_in)) {
    return std::nullopt;
  }
  auto password = password_on_server(tenant, name);
  if (password = password ? password : password_on_machine(host); password) {
    add_first_file(node, "password", *password);
    return std::nullopt;
  }
  return Finding{
      fmt::format(R"(the password of the node "{}" is not in the data, so the cluster may reject the node)",
                  name),
      fmt::format(
          "copy {} of the old machine to {}. If it is lost, run in the cluster: kubectl -n "
          "kube-system delete "
          "secret {}.node-password.{}",
          file, map_path(tenant.mounts, tenant.places().cluster_dir / handed_in).outside.value_or(handed_in),
          name, tenant.profile->distribution)};
}

}  // namespace

KeptNode keep_node(const TenantView& tenant) {
  KeptNode node{tenant.hostname};
  const DistroSettings& settings = tenant.settings;
  // Rancher names its node itself.
  const auto name = tenant.profile->passes_arguments && !settings.is_on("disable-agent")
                        ? last_node_name(tenant)
                        : std::nullopt;
  if (!name) {
    return node;
  }
  const bool has_id = settings.is_on("with-node-id") && name->size() > node_id_size + 1 &&
                      name->at(name->size() - node_id_size - 1) == '-';
  const std::string host = has_id ? name->substr(0, name->size() - node_id_size - 1) : *name;
  if (auto renamed = tenant.record ? std::nullopt : keep_name(tenant, host, node)) {
    node.findings.push_back(std::move(*renamed));
    return node;
  }
  if (chosen_node_name(tenant).value_or(sys::lower_case(node.hostname)) != host) {
    return node;
  }
  if (has_id) {
    add_first_file(node, "id", name->substr(host.size() + 1) + '\n');
  }
  if (auto missing = keep_password(tenant, *name, host, node)) {
    node.findings.push_back(std::move(*missing));
  }
  return node;
}

}  // namespace ranchshim::tenants
