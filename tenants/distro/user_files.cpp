#include "tenants/distro/user_files.h"

#include <map>

#include "sys/files.h"

namespace ranchshim::tenants {
namespace {

class Gatherer {
 public:
  explicit Gatherer(const Profile& profile)
      : directory_(profile.settings_directory), kubeconfig_(profile.kubeconfig) {}

  // Later volumes lie on top of earlier ones.
  void add(const Volume& volume) {
    if (volume.target != directory_ && sys::is_within(directory_, volume.target)) {
      throw sys::Error(
          fmt::format("a mount on {} would cover the tenant's settings in {}", volume.target, directory_),
          fmt::format("in storage.mounts, mount {} and its neighbours one by one", directory_));
    }
    if (is_shared_with_generated(volume.target)) {
      unfold(volume);
      return;
    }
    volumes.push_back(volume);
    if (sys::is_within(volume.target, directory_)) {
      files[volume.target] = {volume.source, volume.target, true};
    }
  }

  std::vector<Volume> volumes;
  std::map<sys::Path, UserFile> files;

 private:
  [[nodiscard]] bool is_shared_with_generated(const sys::Path& target) const {
    return target == directory_ || target == directory_ / drop_in_folder;
  }

  void unfold(const Volume& folder) {
    std::erase_if(files, [&](const auto& file) { return sys::is_within(file.first, folder.target); });
    // A missing source is reported with the other volumes', and so is one that `check` may not list.
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator(folder.source, unreadable)) {
      const sys::Path target = folder.target / entry.path().filename();
      const auto status = sys::stat_path(entry.path());
      // Rancher takes an old kubeconfig for a sign that k3s is up. A ConfigMap keeps its insides in "..data".
      if (!status || target == kubeconfig_ || target.filename().native().starts_with("..")) {
        continue;
      }
      if (S_ISREG(status->st_mode)) {
        files[target] = {entry.path(), target, false};
      } else if (S_ISDIR(status->st_mode)) {
        add({entry.path(), target, folder.read_only});
      }
    }
  }

  sys::Path directory_;
  sys::Path kubeconfig_;
};

}  // namespace

std::vector<UserFile> gather_user_files(const Profile& profile, MountPlan& mounts) {
  Gatherer gatherer(profile);
  // Anywhere else, the launcher's settings are those of the host's own k3s.
  if (mounts.in_place) {
    gatherer.add({profile.settings_directory, profile.settings_directory});
  }
  for (const Volume& volume : mounts.volumes) {
    gatherer.add(volume);
  }
  mounts.volumes = std::move(gatherer.volumes);
  std::ranges::stable_sort(mounts.volumes, {}, &Volume::target);

  std::vector<UserFile> files;
  files.reserve(gatherer.files.size());
  for (auto& [target, file] : gatherer.files) {
    files.push_back(std::move(file));
  }
  return files;
}

UserSettings read_user_settings(const Profile& profile, const std::vector<UserFile>& files) {
  UserSettings user;
  // The files are sorted by target, which is the order in which k3s reads them.
  for (const UserFile& file : files) {
    const sys::Path relative = file.target.lexically_relative(profile.settings_directory);
    const bool is_main = relative == settings_file;
    const bool is_drop_in = relative.parent_path() == drop_in_folder && is_drop_in_name(relative.native());
    const auto status = sys::stat_path(file.source);
    if ((is_main || is_drop_in) && status && S_ISREG(status->st_mode)) {
      user.has_config_yaml = user.has_config_yaml || is_main;
      user.files.add_file(sys::read_file(file.source), file.source.native());
    }
  }
  return user;
}

}  // namespace ranchshim::tenants
