#include <sys/auxv.h>

#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "sys/directory.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim {
namespace {

// scripts/make-bundle writes it: the bundle's files, one a line.
constexpr const char* manifest_name = "MANIFEST";
constexpr std::size_t max_file_size = std::size_t{256} << 20U;
constexpr mode_t folder_mode = 0755;

sys::Path program_folder() {
  // Not /proc/self/exe: a bare root need not have /proc.
  // NOLINTNEXTLINE(performance-no-int-to-ptr,cppcoreguidelines-pro-type-reinterpret-cast)
  return sys::real_path(reinterpret_cast<const char*>(::getauxval(AT_EXECFN))).parent_path();
}

// The one that we run from, or the one beside us in a build directory.
sys::Dir find_bundle() {
  const sys::Path beside = program_folder();
  for (const sys::Path& folder : {beside, beside / "bundle"}) {
    if (sys::stat_path(folder / manifest_name) && sys::stat_path(folder / "ranchshim")) {
      return sys::Dir::open(folder);
    }
  }
  throw sys::Error(fmt::format("there is no bundle to install: {} has no {}", beside, manifest_name),
                   R"(run this from the init image, or run "make bundle" and then build/ranchshim install)");
}

std::vector<sys::Path> files_of(const sys::Dir& bundle) {
  const std::string manifest = bundle.read(manifest_name);
  std::vector<sys::Path> files;
  for (const std::string_view line : sys::split(manifest, "\n")) {
    if (!bundle.stat(files.emplace_back(line))) {
      throw sys::Error(fmt::format("the bundle in {} lacks {}", bundle.path(), line),
                       "build or unpack the bundle again");
    }
  }
  files.emplace_back(manifest_name);
  return files;
}

// By renaming, so that a ranchshim which runs from the old files keeps them.
void copy(const sys::Path& file, const sys::Dir& from, const sys::Dir& to) {
  const bool executable = (from.stat(file).value().st_mode & S_IXUSR) != 0;
  to.make_subdir(file.parent_path(), folder_mode)
      .replace(file.filename(), from.read(file, max_file_size), executable ? 0755 : 0644,
               sys::Durability::cached);
}

}  // namespace

int install(const InstallOptions& options) {
  const sys::Dir bundle = find_bundle();
  const std::vector<sys::Path> files = files_of(bundle);
  ::umask(022);
  try {
    sys::make_directories(options.directory, folder_mode);
    const sys::Dir target = sys::Dir::open(options.directory);
    for (const sys::Path& file : files) {
      copy(file, bundle, target);
    }
  } catch (const sys::Error& error) {
    throw error.with_hint("name a directory that this user may write to, with room for the bundle");
  }
  log::info("installed in {}; it runs where that is /opt/ranchshim", options.directory);
  return 0;
}

}  // namespace ranchshim::shim
