#include "tenants/state/locations.h"

#include <unistd.h>

#include "sys/directory.h"
#include "sys/error.h"
#include "sys/files.h"
#include "tenants/name.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

// No tenant's name begins with a dot.
sys::Path locations_folder() {
  return sys::Path(default_data_parent) / ".locations";
}

}  // namespace

std::optional<sys::Path> noted_location(const std::string& name) {
  if (!sys::stat_path(locations_folder() / name)) {
    return std::nullopt;
  }
  std::string text = sys::Dir::open(locations_folder()).read(name);
  if (text.ends_with('\n')) {
    text.pop_back();
  }
  return text;
}

std::vector<std::string> names_with_location() try {
  std::vector<std::string> names = sys::Dir::open(locations_folder()).list();
  std::erase_if(names, [](const std::string& name) { return !is_label(name); });
  return names;
} catch (const sys::Error&) {
  return {};
}

void note_location(const std::string& name, const sys::Path& data_dir) {
  if (noted_location(name) != data_dir) {
    sys::make_directories(locations_folder(), 0700);
    sys::Dir::open(locations_folder()).replace(name, data_dir.native() + '\n', 0600, sys::Durability::synced);
    sys::Dir::open(default_data_parent).sync();
  }
}

void forget_location(const std::string& name) {
  if (const sys::Path note = locations_folder() / name; sys::stat_path(note)) {
    sys::check(::unlink(note.c_str()), "remove {}", note);
  }
}

}  // namespace ranchshim::tenants
