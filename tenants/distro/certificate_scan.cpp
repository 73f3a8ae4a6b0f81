#include "tenants/distro/certificate_scan.h"

#include <array>
#include <map>

#include "sys/files.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"
#include "tenants/rootfs/links.h"
#include "tenants/rootfs/mount_plan.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {
namespace {

constexpr std::chrono::days warning_time{30};
constexpr std::size_t max_pem_size = std::size_t{1} << 20U;
constexpr std::size_t max_sightings = 10000;
constexpr int max_tls_depth = 8;

// A folder, and where the tenant sees it.
struct View {
  sys::Dir dir;
  sys::Path seen_at;

  // Relative to `dir`, and free of symlinks.
  [[nodiscard]] sys::Path resolve(const sys::Path& path) const {
    const sys::Path target = resolve_as_tenant(dir, seen_at, path);
    if (!sys::is_within(target, seen_at)) {
      throw sys::Error(fmt::format("a symlink leads out of {}, and is not followed", seen_at),
                       "put the file itself there, or check its target with openssl x509");
    }
    return target.lexically_relative(seen_at);
  }
};

struct Place {
  std::string_view renewer;  // the distribution, or nothing for the user's own files
  bool is_mounted;
};

using Places = std::map<sys::Path, Place>;

Places places_of(const sys::Path& data_dir) {
  const auto identity = peek_identity(data_dir);
  Places places;
  for (const Profile& profile : possible_profiles(identity)) {
    for (const sys::Path& path : profile.certificate_places) {
      places.emplace(path, Place{sys::is_within(path, profile.cluster_dir) ? profile.distribution : "",
                                 identity && identity->has_volume_at(path)});
    }
  }
  return places;
}

std::optional<View> view_of(const sys::Path& place, bool is_mounted, const sys::Path& data_dir,
                            std::optional<pid_t> init) {
  sys::Dir data = sys::Dir::open(data_dir);
  if (sys::is_within(place, data_mount_point) && !(is_mounted && init)) {
    return View{std::move(data), data_mount_point};
  }
  const auto root = init ? sys::Dir::open_if_exists(fmt::format("/proc/{}/root", *init)) : std::nullopt;
  const sys::Path folder = place.extension() == ".json" ? place.parent_path() : place;
  auto dir = root ? root->subdir_if_exists(folder.relative_path())
                  : data.subdir_if_exists(private_directory(folder).source);
  if (!root && !dir && is_in_place(data_dir)) {
    dir = sys::Dir::open("/").subdir_if_exists(folder.relative_path());
  }
  return dir ? std::optional(View{std::move(*dir), folder}) : std::nullopt;
}

// `dir` is what the tenant sees as `folder`. A subfolder that is among `places` has its own turn.
void collect_files(const sys::Dir& dir, const sys::Path& folder, int levels, const Places& places,
                   std::vector<sys::Path>& files) {
  for (const std::string& name : dir.list()) {
    if (name.ends_with(".crt") || name.ends_with(".pem")) {
      files.push_back(folder / name);
    } else if (levels > 0 && !places.contains(folder / name)) {
      if (const auto status = dir.stat(name); status && S_ISDIR(status->st_mode)) {
        collect_files(dir.subdir(name), folder / name, levels - 1, places, files);
      }
    }
  }
}

// Nothing where the place does not exist.
std::vector<sys::Path> files_at(const View& view, const sys::Path& place, const Places& places) {
  const sys::Path relative = view.resolve(place);
  const auto status = view.dir.stat(relative);
  if (!status || !S_ISDIR(status->st_mode)) {
    return status ? std::vector{place} : std::vector<sys::Path>{};
  }
  std::vector<sys::Path> files;
  // Components have folders of their own in server/tls. Beneath agent lie the files of every image.
  const bool is_tls = place.filename() == "tls" || place.parent_path().filename() == "tls";
  collect_files(view.dir.subdir(relative), place, is_tls ? max_tls_depth : 0, places, files);
  return files;
}

std::string renewal(const sys::Path& file, const Certificate& certificate, std::string_view program) {
  if (program.empty()) {
    return "it is your own: replace it, then restart the tenant";
  }
  if (certificate.is_authority) {
    return fmt::format("no start renews an authority: make a backup, then see \"{} certificate rotate-ca\"",
                       program);
  }
  if (file.extension() == ".json") {
    return fmt::format(
        "restart the tenant; if it stays, delete this file and the Secret kube-system/{}-serving, and "
        "restart again",
        program);
  }
  return "restart the tenant: it renews its certificates only when it starts";
}

CertificateStatus judge(const sys::Path& file, const Certificate& certificate, std::string_view program,
                        Time now) {
  const std::int64_t days = std::chrono::floor<std::chrono::days>(certificate.not_after - now).count();
  if (certificate.not_after < now) {
    return {file, Validity::expired, certificate,
            days, "it has expired",  renewal(file, certificate, program)};
  }
  if (certificate.not_before > now) {
    return {
        file,
        Validity::not_yet_valid,
        certificate,
        days,
        "it is not yet valid",
        "check this node's clock; if that is right, the certificate was made under a wrong one: replace it"};
  }
  if (days < warning_time.count()) {
    return {file,
            Validity::expiring,
            certificate,
            days,
            fmt::format("it expires in {} day{}", days, days == 1 ? "" : "s"),
            renewal(file, certificate, program)};
  }
  return {file, Validity::ok, certificate, days};
}

CertificateStatus unreadable(const sys::Path& file, const sys::Error& error) {
  return {.file = file,
          .problem = error.what(),
          .remedy = error.hint().empty() ? "put it back from a backup, or replace it" : error.hint()};
}

void scan_file(const View& view, const sys::Path& file, std::string_view program,
               std::vector<CertificateStatus>& statuses) {
  const Time now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  try {
    const std::string bytes = view.dir.read(view.resolve(file), max_pem_size);
    const CertificateFile parsed =
        file.extension() == ".json" ? parse_secret(bytes) : parse_certificates(bytes);
    for (const Certificate& certificate : parsed.certificates) {
      statuses.push_back(judge(file, certificate, program, now));
    }
    if (parsed.damage) {
      statuses.push_back(unreadable(file, sys::Error(*parsed.damage)));
    }
  } catch (const sys::Error& error) {
    statuses.push_back(unreadable(file, error));
  }
}

}  // namespace

std::string_view to_string(Validity validity) {
  constexpr std::array<std::string_view, 5> names{"ok", "expiring", "expired", "not-yet-valid", "unreadable"};
  return names.at(static_cast<std::size_t>(validity));
}

bool may_have_certificates(const sys::Path& data_dir, std::optional<pid_t> init) {
  return std::ranges::any_of(places_of(data_dir), [&](const auto& entry) {
    const sys::Path& place = entry.first;
    try {
      const auto view = view_of(place, entry.second.is_mounted, data_dir, init);
      return view && view->dir.stat(place.lexically_relative(view->seen_at));
    } catch (const sys::Error&) {
      return true;  // A symlink, say. The scan will tell.
    }
  });
}

std::vector<CertificateStatus> scan_certificates(const sys::Path& data_dir, std::optional<pid_t> init) {
  std::vector<CertificateStatus> statuses;
  const Places places = places_of(data_dir);
  for (const auto& [place, kind] : places) {
    try {
      const auto view = view_of(place, kind.is_mounted, data_dir, init);
      for (const sys::Path& file : view ? files_at(*view, place, places) : std::vector<sys::Path>{}) {
        if (statuses.size() >= max_sightings) {
          throw sys::Error(fmt::format("the search ends after {} certificates", max_sightings),
                           "remove those that are not in use");
        }
        scan_file(*view, file, kind.renewer, statuses);
      }
    } catch (const sys::Error& error) {
      statuses.push_back(unreadable(place, error));
    }
  }
  return statuses;
}

}  // namespace ranchshim::tenants
