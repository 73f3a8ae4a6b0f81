// The checks, by the file that holds them. doctor.cpp has their table. None of them changes anything.
#pragma once

#include "shim/doctor/checks/subject.h"
#include "shim/doctor/checks/verdict.h"

namespace ranchshim::shim::doctor {

// kernel.cpp
Verdict check_privileges(const Subject& subject);
Verdict check_namespaces(const Subject& subject);
Verdict check_kmsg(const Subject& subject);
Verdict check_network_modules(const Subject& subject);
Verdict check_kubernetes_modules(const Subject& subject);
Verdict check_legacy_iptables(const Subject& subject);

// cgroups.cpp
Verdict check_cgroup_mode(const Subject& subject);
Verdict check_cgroup_delegation(const Subject& subject);
Verdict check_cgroup_controllers(const Subject& subject);
Verdict check_rancher_version(const Subject& subject);

// budgets.cpp
Verdict check_inotify_free(const Subject& subject);
Verdict check_inotify_instances(const Subject& subject);
Verdict check_inotify_watches(const Subject& subject);
Verdict check_conntrack(const Subject& subject);
Verdict check_neighbours(const Subject& subject);
Verdict check_pids(const Subject& subject);
Verdict check_open_files(const Subject& subject);
Verdict check_keys(const Subject& subject);
Verdict check_memory(const Subject& subject);

// storage.cpp
Verdict check_data_filesystem(const Subject& subject);
Verdict check_data_space(const Subject& subject);
Verdict check_data_fsync(const Subject& subject);

// network.cpp
Verdict check_pool(const Subject& subject);
Verdict check_port_ranges(const Subject& subject);
Verdict check_forwarding(const Subject& subject);

// firewall.cpp
Verdict check_forward_drop(const Subject& subject);
Verdict check_mesh_redirect(const Subject& subject);

// distribution.cpp
Verdict check_nm_cloud_setup(const Subject& subject);
Verdict check_network_manager(const Subject& subject);
Verdict check_selinux(const Subject& subject);

// leftovers.cpp
Verdict check_leftovers(const Subject& subject);

}  // namespace ranchshim::shim::doctor
