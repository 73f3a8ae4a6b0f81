#include "tenants/rootfs/mount_plan.h"

#include <array>

#include "sys/files.h"
#include "tenants/places.h"

namespace ranchshim::tenants {

std::string_view to_string(Mount::Kind kind) {
  constexpr std::array<std::string_view, 4> names{"data", "stored", "fresh", "hidden"};
  return names.at(static_cast<std::size_t>(kind));
}

Mount private_directory(const sys::Path& target) {
  return {.kind = Mount::Kind::stored, .target = target, .source = private_folder / target.relative_path()};
}

sys::Path overlay_upper() {
  return sys::Path(scratch_folder) / "upper";
}

sys::Path overlay_work() {
  return sys::Path(scratch_folder) / "work";
}

MappedPath map_path(const MountPlan& plan, const sys::Path& inside) {
  MappedPath mapped{inside, inside, std::nullopt};
  for (const Mount& cover : plan.covers) {
    if (sys::is_within(inside, cover.target)) {
      mapped.cover = cover.target;
      mapped.outside = cover.has_source()
                           ? std::optional(sys::rebase(inside, cover.target, plan.data_dir / cover.source))
                           : std::nullopt;
    }
  }
  for (const Volume& volume : plan.volumes) {
    if (sys::is_within(inside, volume.target)) {
      mapped.cover = volume.target;
      mapped.outside = sys::rebase(inside, volume.target, sys::real_path(volume.source));
    }
  }
  return mapped;
}

bool is_in_place(const sys::Path& data_dir) {
  return data_dir == sys::real_path(data_mount_point);
}

}  // namespace ranchshim::tenants
