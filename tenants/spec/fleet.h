// Dry runs of a set of tenant files, validated one by one and against each other.
#pragma once

#include <span>
#include <vector>

#include "tenants/config/files.h"
#include "tenants/spec/conflicts.h"
#include "tenants/spec/dry_run.h"

namespace ranchshim::tenants {

struct Fleet {
  std::vector<DryRun> tenants;  // of the files that are valid by themselves
  std::vector<FileError> errors;
};

// A command or a volume that this machine lacks is only a notice: files are often checked elsewhere than they
// run. Several files are taken as `up` would run them.
// It is an error if there is none.
Fleet check_fleet(std::span<const sys::Path> paths, const Host& host);

// For `up`. Of two files that clash, one that `is_running` as it stands is not the one at fault.
Fleet check_files(std::span<const sys::Path> paths, const Host& host, const FileListener& on_file,
                  const std::function<bool(const Config&)>& is_running);

sys::Error no_tenant_file(std::span<const sys::Path> paths);

}  // namespace ranchshim::tenants
