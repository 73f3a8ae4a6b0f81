#include "tenants/state/vetting.h"

#include <limits>

#include "sys/files.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

constexpr int all_levels = std::numeric_limits<int>::max();
constexpr const char* side_by_side = "give each tenant a storage.data_dir of its own, side by side";

// A tenant's own tree is not searched: it may be a cluster that runs tenants itself.
void refuse_tenants_within(const sys::Path& data_dir, int levels) {
  if (!sys::stat_path(data_dir) || holds_a_tenant(data_dir)) {
    return;
  }
  for (std::filesystem::recursive_directory_iterator entry(data_dir), end; entry != end; ++entry) {
    if (!entry->is_symlink() && entry->is_directory()) {
      require_not_around(data_dir, entry->path());
    }
    if (entry.depth() + 1 >= levels || entry->path().filename() == state_folder) {
      entry.disable_recursion_pending();
    }
  }
}

}  // namespace

bool holds_a_tenant(const sys::Path& dir) {
  return sys::stat_path(dir / state_folder / identity_file).has_value();
}

void require_not_nested(const sys::Path& data_dir, bool is_clusters_volume) {
  for (sys::Path above = data_dir; above.has_relative_path();) {
    above = above.parent_path();
    if (holds_a_tenant(above)) {
      throw sys::Error(fmt::format("the data directory {} is inside another tenant's, {}", data_dir, above),
                       side_by_side)
          .about("storage.data_dir");
    }
  }
  // A volume that is adopted has a hundred thousand files, and its pods' volumes may be tenants'.
  if (!holds_a_tenant(data_dir)) {
    refuse_tenants_within(data_dir, is_clusters_volume ? 2 : all_levels);
  }
}

void require_no_tenant_beneath(const sys::Path& data_dir) {
  refuse_tenants_within(data_dir, all_levels);
}

void require_not_around(const sys::Path& data_dir, const sys::Path& other) {
  if (other != data_dir && sys::is_within(other, data_dir) && holds_a_tenant(other)) {
    throw sys::Error(fmt::format("the data directory {} holds another tenant's, {}", data_dir, other),
                     side_by_side)
        .about("storage.data_dir");
  }
}

}  // namespace ranchshim::tenants
