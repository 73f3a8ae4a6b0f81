// Whether the kernel has a module, found out without making it load one.
#pragma once

#include <string_view>

namespace ranchshim::shim::doctor {

struct Module {
  std::string_view name;
  // One of its functions. A built-in module without parameters leaves no other trace in a container.
  std::string_view symbol;
};

inline constexpr Module nftables_module{"nf_tables", "nft_do_chain"};
inline constexpr Module overlay_module{"overlay", "ovl_lookup"};

enum class Presence {
  active,    // loaded or built in
  loadable,  // on disk
  missing,
  unknown,  // not active, and the node's modules are out of sight
};

Presence presence_of(const Module& module);

}  // namespace ranchshim::shim::doctor
