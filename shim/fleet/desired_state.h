// The tenants that `up` is asked to run, as their files stood at one moment.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <set>
#include "cgroups/home.h"
#include "sys/error.h"
#include "sys/path.h"
#include "sys/units.h"
#include "tenants/config/files.h"
#include "tenants/spec/conflicts.h"
#include "tenants/spec/neighbours.h"

namespace ranchshim::shim {

struct DesiredTenant {
  std::string name;
  sys::Path file;
  std::string text;
  tenants::Fingerprints fingerprints;
  sys::Path data_dir;
  // Its address, range and ports, as far as they are known before a launcher has them.
  tenants::Status claims;
  std::optional<netns::Port> health_port;
  bool picks = false;  // an address or a range, at its next start
  sys::Duration stop_timeout{};
  // The longest wait before a killed launcher is replaced. None: it is not.
  std::optional<sys::Duration> backoff_max;
};

// Whether the one cannot start until the other has stopped.
bool compete(const DesiredTenant& one, const DesiredTenant& other);

struct DesiredState {
  std::map<std::string, DesiredTenant> tenants;  // by name
  // What these files fix, and what every tenant here or beside them has recorded.
  tenants::Neighbours reserved;
  // A tenant whose file has one is not to be used.
  std::vector<tenants::FileError> errors;
  std::vector<sys::Path> empty_directories{};
};

// Changes no more than a preflight does. `on_file` gets an empty path before the other tenants' records are
// read. Where two files clash, one that is `running` is not at fault.
DesiredState read_desired_state(const std::vector<sys::Path>& paths, const cgroups::Home& home,
                                const tenants::FileListener& on_file,
                                const std::set<tenants::Fingerprints>& running);

}  // namespace ranchshim::shim
