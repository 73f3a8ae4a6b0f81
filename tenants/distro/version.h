// The version of a Rancher, a k3s or an RKE2.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "sys/units.h"
#include "tenants/distro/profile.h"

namespace ranchshim::tenants {

struct Version {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  auto operator<=>(const Version&) const = default;
};

// Such as v2.5.8, v1.21.2+k3s1 or v2.9-head. Nothing for a build without a number.
std::optional<Version> parse_version(std::string_view text);
std::string to_string(const Version& version);

// From what `k3s --version` or `rke2 --version` prints.
std::optional<Version> parse_version_output(std::string_view output);
// From the image's CATTLE_SERVER_VERSION. Nothing for another profile.
std::optional<Version> rancher_version(const Profile& profile,
                                       const std::map<std::string, std::string>& environment);

// Of an idle tenant that has not been measured yet. `rancher` is its version, if known.
sys::Bytes usual_working_set(const Profile& profile, const std::optional<Version>& rancher);

}  // namespace ranchshim::tenants
