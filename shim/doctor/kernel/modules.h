// Whether the kernel has a module, found out without making it load one.
#pragma once

#include <string_view>

#include "tenants/distro/requirements.h"

namespace ranchshim::shim::doctor {

using Module = tenants::KernelModule;

inline constexpr Module nftables_module{"nf_tables", "nft_do_chain"};

enum class Presence {
  active,    // loaded or built in
  loadable,  // on disk
  missing,
  unknown,  // not active, and the node's modules are out of sight
};

Presence presence_of(const Module& module);

}  // namespace ranchshim::shim::doctor
