// Dry runs of a set of tenant files, validated one by one and against each other.
#pragma once

#include <span>
#include <vector>

#include "tenants/config/files.h"
#include "tenants/spec/dry_run.h"

namespace ranchshim::tenants {

struct Fleet {
  std::vector<DryRun> tenants;  // of the files that are valid by themselves
  std::vector<sys::Error> errors;
};

// A command or a volume that this machine lacks is only a notice: files are often checked elsewhere than they
// run. Several files are taken as `up` would run them.
Fleet check_fleet(
    std::span<const sys::Path> paths, const Host& host,
    const FileListener& on_file = [](const sys::Path&) {});

}  // namespace ranchshim::tenants
