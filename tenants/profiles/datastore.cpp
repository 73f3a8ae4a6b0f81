#include "tenants/profiles/datastore.h"

#include <algorithm>

#include "sys/text.h"
#include "tenants/places.h"
#include "tenants/profiles/links.h"
#include "tenants/profiles/settings.h"

namespace ranchshim::tenants {
namespace {

class Survey {
 public:
  Survey(const sys::Dir& volume, sys::Path seen_at) : volume_(volume), seen_at_(std::move(seen_at)) {}

  void look_for_etcd(const sys::Path& place) {
    const sys::Path target = resolve_as_tenant(volume_, seen_at_, place);
    if (std::ranges::find(seen_, target) != seen_.end()) {
      return;
    }
    seen_.push_back(target);
    if (!sys::is_within(target, seen_at_)) {
      warn(fmt::format("{} leads out of the data directory, to {}", place, target),
           "give the tenant that folder with storage.mounts, or etcd starts empty");
    } else if (const auto folder = volume_.subdir_if_exists(target.lexically_relative(seen_at_))) {
      examine(*folder);
    } else if (target != place) {
      warn(fmt::format("{} leads to {}, which does not exist", place, target),
           "put the etcd data back there, or remove the link");
    }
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
  void examine(const sys::Dir& folder) {
    if (!folder.stat("member")) {
      earlier_empty_ = earlier_empty_.value_or(folder.path());
    } else if (found_.etcd) {
      warn(fmt::format("{} also holds etcd data, but {} comes first", folder.path(), *found_.etcd),
           "move away the one that is out of date");
    } else {
      found_.etcd = folder.path();
      if (earlier_empty_) {
        warn(fmt::format("the empty {} hides the etcd data in {}", *earlier_empty_, folder.path()),
             "remove the empty folder, or the cluster starts empty");
      }
      found_.etcd_address = address_in(folder);
    }
  }

  // k3s writes etcd's settings beside its data at each start. The peer URL is there only at the first.
  static std::optional<std::string> address_in(const sys::Dir& folder) {
    Settings settings;
    settings.add_file(folder.read_if_exists("config").value_or(""), (folder.path() / "config").native());
    for (const char* key : {"advertise-client-urls", "initial-advertise-peer-urls"}) {
      if (const Settings::Value* urls = settings.last(key)) {
        const std::string_view url = std::string_view(urls->text).substr(0, urls->text.find(','));
        const auto parts = sys::split(url.substr(0, url.rfind(':')), "/");
        return parts.size() == 2 ? std::optional(sys::printable(parts.back())) : std::nullopt;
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
  std::optional<sys::Path> earlier_empty_;
};

std::optional<Finding> judge_address(const Profile& profile, const Datastore& datastore,
                                     const NextStart& start) {
  if (!datastore.etcd || profile.resets_etcd || start.resets) {
    return std::nullopt;
  }
  const std::string reset =
      fmt::format("run this tenant once with the command \"{} server --cluster-reset\", which keeps the data",
                  profile.name);
  // During a reset, k3s writes a loopback address in place of the real one.
  const auto& old = datastore.etcd_address;
  const bool is_known = old && !old->starts_with("127.") && *old != "[::1]";
  if (is_known && old != start.address) {
    return Finding{fmt::format("cannot start etcd from {}: it is a member at {}, and the tenant's address "
                               "would be {}",
                               *datastore.etcd, *old, start.address.value_or("a new one")),
                   fmt::format("{}; or, if nothing else uses it, set network.address = \"{}\"", reset, *old),
                   true};
  }
  if (!is_known && start.is_first) {
    return Finding{fmt::format("the etcd in {} is tied to the address that it had before; at any other, it "
                               "loops on \"not a member\"",
                               *datastore.etcd),
                   fmt::format("{}; or set network.address to the old address", reset)};
  }
  return std::nullopt;
}

Finding explain_reset_flag(const Profile& profile, const sys::Path& flag, const NextStart& start) {
  const std::string cause =
      fmt::format("{} is left from a cluster reset that no normal start has followed", flag);
  if (profile.resets_etcd || start.resets) {
    return {cause + "; the reset at this start will fail because of it",
            fmt::format("stop the tenant and run: rm {}", flag)};
  }
  return {cause + "; this start removes it"};
}

Datastore survey_of(const Profile& profile, Survey survey) {
  for (const sys::Path& place : profile.etcd_places) {
    survey.attempt([&] { survey.look_for_etcd(place); });
  }
  survey.attempt([&] {
    survey.found().sqlite = survey.file(profile.sqlite_file());
    survey.found().reset_flag = survey.file(profile.reset_flag());
  });
  return std::move(survey.found());
}

}  // namespace

Datastore find_datastore(const Profile& profile, const sys::Dir& volume) {
  if (!profile.is_kubernetes()) {
    return {};
  }
  if (sys::is_within(profile.cluster_dir, data_mount_point)) {
    return survey_of(profile, {volume, data_mount_point});
  }
  const auto private_files = volume.subdir_if_exists(private_folder);
  return private_files ? survey_of(profile, {*private_files, "/"}) : Datastore{};
}

std::vector<Finding> judge_start(const Profile& profile, const Datastore& datastore, const NextStart& start) {
  std::vector<Finding> findings = datastore.findings;
  if (datastore.reset_flag) {
    findings.push_back(explain_reset_flag(profile, *datastore.reset_flag, start));
  }
  if (auto finding = judge_address(profile, datastore, start)) {
    findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace ranchshim::tenants
