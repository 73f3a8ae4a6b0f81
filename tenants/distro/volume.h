// What a data directory holds of a cluster, where no tenant file says which profile wrote it. Nothing here
// changes anything.
#pragma once

#include <optional>
#include <vector>

#include <set>
#include "tenants/distro/datastore.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

// Every profile whose files a data directory may hold. Where the record has a cluster_dir, its own comes
// first, moved there.
std::vector<Profile> possible_profiles(const std::optional<Identity>& recorded);

// Empty where the directory is missing or out of the caller's reach.
Datastore read_datastore(const Profile& profile, const EtcdRules& rules, const sys::Path& data_dir);
// Whatever the profile.
Datastore datastore_in(const sys::Path& data_dir);

// By the record, and by the files: a record that an earlier release wrote does not say.
bool has_external_datastore(const sys::Path& data_dir, const Identity& identity);

// `next` is the profile that is about to use it.
bool is_a_clusters_volume(const sys::Path& data_dir, const Profile& next = {});

// The entries at the top of a data directory that neither ranchshim, Rancher, k3s nor RKE2 would make.
std::vector<std::string> foreign_entries(const sys::Dir& data_dir);

// Refuses where the cluster's data is not in the directory but behind a symlink or in storage.mounts: a
// backup would lack it.
void require_datastore_inside(const sys::Dir& data_dir, const Identity& identity);

// The files and folders that etcd or SQLite write together, relative to the data directory. Some need not
// exist. Only symlinks are read.
std::set<sys::Path> datastore_places(const sys::Dir& data_dir, const Identity& identity);

// Refuses a directory whose databases a process has locked: an instance that runs without ranchshim,
// or the last run's, which gets a moment to finish dying. `next` may put them where no record says yet.
void require_no_foreign_user(const sys::Path& data_dir, const Profile& next = {});

}  // namespace ranchshim::tenants
