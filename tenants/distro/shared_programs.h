// Lets tenants of one k3s share the programs that it extracts. k3s/data is then a folder of the run, with
// symlinks into a read-only store. Nothing of that is on the volume, which stock k3s must still start from.
#pragma once

#include <map>
#include <optional>

#include <array>
#include "sys/directory.h"
#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

// An extraction in the store.
struct SharedPrograms {
  std::string key;  // its folder there
  // What k3s has made in its data folder, by relative path: a symlink's text, or nothing for a file.
  std::map<sys::Path, std::optional<sys::Path>> entries;
};

// How to make a k3s extract its programs and do nothing else, as a user who is not root.
struct Extraction {
  static constexpr std::string_view home = "/tmp";
  static constexpr std::string_view result = ".rancher/k3s/data";  // in that home
  static constexpr std::array<std::string_view, 3> command{"k3s", "ctr", "--version"};
  // It would find the node's own k3s there, or be sent to its data-dir.
  static constexpr std::array<std::string_view, 2> hidden{"/var/lib/rancher", "/etc/rancher"};
};

// The k3s file to extract from, by the launcher's path. Nothing where the tenant keeps to its own copy.
std::optional<sys::Path> find_shareable_program(const TenantInputs& tenant,
                                                const std::optional<FoundProgram>& program);

// `folder` is what an Extraction has left. Throws unless it holds programs.
SharedPrograms describe_extraction(const std::string& key, const sys::Dir& folder);

// With no `programs`, k3s extracts them into the run's folder.
void share_programs(const std::optional<SharedPrograms>& programs, MountPlan& mounts);

}  // namespace ranchshim::tenants
