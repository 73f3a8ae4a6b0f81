#include "tenants/distro/admin_kubeconfig.h"

#include "netns/kernel/host.h"
#include "sys/file_rights.h"
#include "sys/text.h"
#include "tenants/distro/kubeconfig.h"
#include "tenants/distro/ports.h"
#include "tenants/name.h"
#include "tenants/rootfs/links.h"

namespace ranchshim::tenants {
namespace {

// A running tenant's files, as it sees them and as far as it may read them.
class TenantFiles {
 public:
  explicit TenantFiles(const Status& tenant)
      : root_(sys::Dir::open(fmt::format("/proc/{}/root", *tenant.pid))),
        tenant_root_(sys::FileUser::of_process(*tenant.pid)) {
    // Launchers in other containers may share the runtime directory, and their pids mean nothing here.
    const auto identity = read_identity(tenant.data_dir);
    if (!identity || sys::trim(read("/etc/machine-id").value_or("")) != identity->machine_id) {
      throw sys::Error(fmt::format("process {} is not this tenant's init", *tenant.pid),
                       "run this in the launcher's own container");
    }
  }

  [[nodiscard]] std::optional<std::string> read(const sys::Path& path) const {
    const sys::BorrowedRights rights(tenant_root_);
    return root_.read_if_exists(resolve(path));
  }

  [[nodiscard]] DistroSettings settings(const sys::Path& directory) const {
    DistroSettings settings;
    for (const sys::Path& file : settings_files(directory)) {
      settings.add_file(read(file).value_or(""), file.native());
    }
    return settings;
  }

 private:
  [[nodiscard]] std::vector<sys::Path> settings_files(const sys::Path& directory) const {
    const sys::BorrowedRights rights(tenant_root_);
    std::vector<sys::Path> files{directory / settings_file};
    if (const auto drop_ins = root_.subdir_if_exists(resolve(directory / drop_in_folder))) {
      for (const std::string& name : drop_ins->list()) {
        if (is_drop_in_name(name)) {
          files.push_back(directory / drop_in_folder / name);
        }
      }
    }
    return files;
  }

  [[nodiscard]] sys::Path resolve(const sys::Path& path) const {
    return resolve_as_tenant(root_, "/", path).relative_path();
  }

  sys::Dir root_;
  sys::FileUser tenant_root_;
};

std::string published_host(const netns::Publication& api, const DistroSettings& settings) {
  if (const auto* advertised = settings.last("advertise-address");
      advertised != nullptr && is_host(advertised->text)) {
    return advertised->text;
  }
  const auto address = api.host_ip ? api.host_ip : netns::uplink_address();
  return address ? to_string(*address) : "127.0.0.1";
}

}  // namespace

std::string read_admin_kubeconfig(const Status& tenant, const std::optional<std::string>& server) {
  const Profile& profile = profile_named(tenant.profile);
  if (!profile.is_kubernetes()) {
    throw sys::Error("it has no kubeconfig, since its profile is none",
                     R"(set profile to "rancher", "k3s" or "rke2")");
  }
  if (!tenant.pid) {
    throw sys::Error("it is not running", "start it with ranchshim run");
  }
  const netns::Publication* api = api_publication(tenant.ports);
  if (api == nullptr) {
    throw sys::Error("its API port is not published",
                     fmt::format("on a server, add api = {} to [network.publish]", api_port));
  }
  const TenantFiles files(tenant);
  const auto admin = files.read(profile.kubeconfig);
  if (!admin) {
    throw sys::Error(fmt::format("it has not written {} yet", profile.kubeconfig),
                     "try again once its API server has started");
  }

  const DistroSettings settings = files.settings(profile.settings_directory);
  KubeconfigTarget target{tenant.name, published_host(*api, settings), api->host_port.value(),
                          settings.items("tls-san")};
  if (server) {
    target.aim_at(*server);
  }
  return published_kubeconfig(*admin, profile.kubeconfig, target);
}

}  // namespace ranchshim::tenants
