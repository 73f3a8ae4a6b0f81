// The plan: everything about a launch that can be decided beforehand, as plain data. Making one
// changes nothing and needs no privilege.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "netns/claims/claims.h"
#include "netns/settings.h"
#include "tenants/config/config.h"
#include "tenants/distro/cluster_record.h"
#include "tenants/distro/datastore.h"
#include "tenants/spec/host.h"
#include "tenants/spec/mounts.h"
#include "tenants/spec/supervision.h"
#include "tenants/spec/user_files.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

struct Workload {
  std::vector<std::string> command;  // empty where the file leaves it to the command line
  sys::Path workdir;
  Environment environment;
};

// Something that the operator should know, though it stops nothing.
struct Notice {
  std::string message;
  std::string hint;
};

// The user's files are read at each start, but ports, checks and the record are planned once, on these.
using PinnedSettings = std::map<std::string_view, std::string>;

// For a profile other than "none". The settings files are generated at each start, from its ports and limits.
struct KubernetesPlan {
  std::vector<UserFile> user_files;
  bool user_files_readable = true;
  std::optional<netns::Address> node_address;
  std::optional<sys::Path> cluster_dir;  // its data-dir, where the user has chosen one
  PinnedSettings pinned;
  DistroSettings settings;  // the user's, and the generated ones that are known beforehand
};

struct Plan {
  Config config;
  // As they were when the plan was made, where the caller may read them. No record: a first start.
  std::optional<Identity> record;
  std::optional<ClusterRecord> cluster_record;
  std::string name;
  std::string hostname;
  const Profile* profile = nullptr;  // never null in a finished plan
  Workload workload;
  MountPlan mounts;
  netns::ClaimRequest claims;
  netns::NetworkSettings network;
  std::string resolv_conf;
  std::vector<std::string_view> controllers;  // that the workload needs, beyond those of its limits
  KubernetesPlan kubernetes;
  Datastore datastore;
  bool adopted = false;  // the cluster is older than the tenant
  SupervisionPlan supervision;
  std::vector<Notice> notices;

  // The profile, with its paths where this tenant has them.
  [[nodiscard]] Profile places() const { return profile->moved_to(kubernetes.cluster_dir); }
};

Plan make_plan(const Config& config, const Host& host);

// For a fault that an earlier release let through: a tenant that has run with it gets only a warning.
void refuse_first_start(Plan& plan, const sys::Error& fault);

// Settles what the configuration leaves open with what the tenant had before. Refuses another tenant's
// record.
void keep_identity(Plan& plan, const Identity& recorded);

}  // namespace ranchshim::tenants
