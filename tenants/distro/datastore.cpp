#include "tenants/distro/datastore.h"

#include <algorithm>

#include "sys/printable.h"
#include "tenants/distro/settings.h"
#include "tenants/places.h"
#include "tenants/rootfs/links.h"

namespace ranchshim::tenants {
namespace {

class Survey {
 public:
  Survey(const sys::Dir& volume, sys::Path seen_at) : volume_(volume), seen_at_(std::move(seen_at)) {
    found_.volume = volume.path();
  }

  // The places that the workload reads come first, in its order.
  void look_for_etcd(const sys::Path& place, bool is_read) {
    const sys::Path target = resolve_as_tenant(volume_, seen_at_, place);
    if (std::ranges::find(seen_, target) != seen_.end()) {
      return;
    }
    seen_.push_back(target);
    if (!sys::is_within(target, seen_at_)) {
      leads_out_ = leads_out_ || (is_read && !found_.empty_etcd);
      warn(fmt::format("{} leads out of the data directory, to {}", place, target),
           "give the tenant that folder with storage.mounts, or etcd starts empty");
    } else if (const auto folder = volume_.subdir_if_exists(target.lexically_relative(seen_at_))) {
      examine(*folder, is_read);
    } else if (target != place) {
      warn(fmt::format("{} leads to {}, which does not exist", place, target),
           "put the etcd data back there, or remove the link");
    }
  }

  [[nodiscard]] bool has_entry(const sys::Path& path) const {
    const sys::Path entry = resolve_as_tenant(volume_, seen_at_, path.parent_path()) / path.filename();
    return sys::is_within(entry, seen_at_) && volume_.stat(entry.lexically_relative(seen_at_));
  }

  [[nodiscard]] std::optional<sys::Path> file(const sys::Path& path) const {
    const sys::Path target = resolve_as_tenant(volume_, seen_at_, path);
    if (!sys::is_within(target, seen_at_) || !volume_.stat(target.lexically_relative(seen_at_))) {
      return std::nullopt;
    }
    return sys::rebase(target, seen_at_, volume_.path());
  }

  // A damaged volume is the workload's to judge: it may well start from it.
  template <typename Step>
  void attempt(const Step& step) {
    try {
      step();
    } catch (const sys::Error& error) {
      warn(error.what(), error.code() == EACCES ? "run as root to see the cluster's data" : error.hint());
    }
  }

  Datastore& found() { return found_; }

 private:
  void examine(const sys::Dir& folder, bool is_read) {
    const bool holds_data = folder.stat("member").has_value();
    if (!holds_data && is_read && !found_.etcd && !found_.empty_etcd) {
      found_.empty_etcd = folder.path();
    } else if (holds_data && found_.etcd) {
      found_.second_etcd = folder.path();
    } else if (holds_data) {
      found_.etcd = folder.path();
      // What lies outside the volume may well be the data in use.
      found_.etcd_is_missed = !leads_out_ && (!is_read || found_.empty_etcd);
      found_.etcd_members = read_etcd_members(folder);
      found_.etcd_address = address_in(folder);
    }
  }

  // k3s writes etcd's settings beside its data at each start. The peer URL is there only at the first.
  static std::optional<std::string> address_in(const sys::Dir& folder) {
    DistroSettings settings;
    settings.add_file(folder.read_if_exists("config").value_or(""), (folder.path() / "config").native());
    for (const char* key : {"advertise-client-urls", "initial-advertise-peer-urls"}) {
      if (const DistroSettings::Value* urls = settings.last(key)) {
        const std::string host = host_of_url(urls->text);
        return host.empty() ? std::nullopt : std::optional(host);
      }
    }
    return std::nullopt;
  }

  void warn(std::string_view message, std::string hint) {
    found_.findings.push_back({sys::printable(message), std::move(hint)});
  }

  const sys::Dir& volume_;
  sys::Path seen_at_;
  Datastore found_;
  std::vector<sys::Path> seen_;
  bool leads_out_ = false;
};

Datastore survey_of(const Profile& profile, const EtcdRules& rules, Survey survey) {
  for (const sys::Path& place : rules.places) {
    survey.attempt([&] { survey.look_for_etcd(place, true); });
  }
  for (const sys::Path& place : profile.etcd_places) {
    if (std::ranges::find(rules.places, place) == rules.places.end()) {
      survey.attempt([&] { survey.look_for_etcd(place, false); });
    }
  }
  survey.attempt([&] {
    survey.found().sqlite = survey.file(profile.sqlite_file());
    survey.found().reset_flag = survey.file(profile.reset_flag());
    survey.found().etcd_path_is_taken = survey.has_entry(rules.places.front());
  });
  return std::move(survey.found());
}

}  // namespace

Datastore find_datastore(const Profile& profile, const EtcdRules& rules, const sys::Dir& volume) {
  if (!profile.is_kubernetes()) {
    return {};
  }
  if (sys::is_within(profile.cluster_dir, data_mount_point)) {
    return survey_of(profile, rules, {volume, data_mount_point});
  }
  const auto private_files = volume.subdir_if_exists(private_folder);
  return private_files ? survey_of(profile, rules, {*private_files, "/"}) : Datastore{};
}

}  // namespace ranchshim::tenants
