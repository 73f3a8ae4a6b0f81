// Where a restore goes, and what it means for the other tenants of the node.
#pragma once

#include <string>
#include <vector>

#include "shim/cli/backup/restore_options.h"
#include "tenants/backup/manifest.h"
#include "tenants/state/identity.h"

namespace ranchshim::shim {

struct Target {
  std::string name;
  sys::Path data_dir;
};

// Refuses a running tenant, and a directory that a restore must not touch. It changes nothing.
Target choose_target(const RestoreOptions& options, const tenants::Label& label);
// Refuses to replace what the user has not asked to. The caller has the directory's lock.
void require_consent(const RestoreOptions& options, const Target& target, const sys::Dir& root);
// Warns of each tenant that cannot run beside the restored one, its original included.
void warn_of_collisions(const Target& target, const tenants::Identity& identity, const std::string& original);
// Lets the other commands find the tenant by name, and with its restored address.
void announce(const Target& target, const tenants::Identity& identity);

}  // namespace ranchshim::shim
