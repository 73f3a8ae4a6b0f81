// The files that are made for a tenant at each start, and put over the launcher's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgroups/limits.h"
#include "netns/resolv_conf.h"
#include "tenants/rootfs/mount_plan.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

std::vector<GeneratedFile> generated_files(const Identity& identity, const netns::ResolvConf& outer);

// Plain files over the kernel's own, where those exist. They catch writes that would change the whole
// host, and show the tenant its own memory and machine.
std::vector<GeneratedFile> shadow_files(const Identity& identity, const cgroups::Ceiling& ceiling);

// The host's /proc/meminfo as a machine with only `limit` would show it. Nothing where the host has less.
std::optional<std::string> limited_meminfo(std::string_view host_meminfo, sys::Bytes limit);

}  // namespace ranchshim::tenants
