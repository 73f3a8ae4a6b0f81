#include "tenants/spec/neighbours.h"

#include "tenants/distro/redirect.h"
#include "tenants/rootfs/mount_plan.h"
#include "tenants/state/registry.h"
#include "tenants/state/vetting.h"

namespace ranchshim::tenants {

std::vector<Status> tenants_around(const std::set<sys::Path>& data_dirs) {
  std::vector<Status> tenants = all_tenants();
  std::set<sys::Path> searched;
  for (const sys::Path& data_dir : data_dirs) {
    // What lies beside /var/lib/rancher belongs to other programs.
    if (!is_in_place(data_dir) && searched.insert(data_dir.parent_path()).second) {
      for (const StoredTenant& stored : tenants_stored_in(data_dir.parent_path())) {
        tenants.push_back(Status::of(stored.identity, stored.data_dir));
      }
    }
  }
  return tenants;
}

void require_no_neighbour_within(const sys::Path& data_dir) {
  for (const Status& tenant : all_tenants()) {
    require_not_around(data_dir, tenant.data_dir);
  }
}

netns::ClaimRequest::Neighbour as_neighbour(std::optional<netns::Address> address,
                                            std::optional<netns::PortRange> range,
                                            const std::vector<netns::Publication>& ports) {
  netns::ClaimRequest::Neighbour result{address, range, redirect_targets(ports)};
  for (const netns::Publication& port : ports) {
    if (port.host_port && !(range && range->contains(*port.host_port))) {
      result.ports.push_back(*port.host_port);
    }
  }
  return result;
}

}  // namespace ranchshim::tenants
