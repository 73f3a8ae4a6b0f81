#include "tenants/distro/version.h"

#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

// A branch's head comes after all its releases.
constexpr unsigned branch_head = ~0U;

}  // namespace

std::optional<Version> parse_version(std::string_view text) {
  const auto parts = sys::split(text.substr(0, text.find_first_of("-+")), "v.");
  const auto part = [&](std::size_t index) {
    return index < parts.size() ? sys::parse_number<unsigned>(parts[index]) : std::nullopt;
  };
  const auto major = part(0);
  const auto minor = part(1);
  if (!major || !minor) {
    return std::nullopt;
  }
  return Version{*major, *minor, part(2).value_or(branch_head)};
}

std::string to_string(const Version& version) {
  return version.patch == branch_head ? fmt::format("{}.{}", version.major, version.minor)
                                      : fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
}

std::optional<Version> parse_version_output(std::string_view output) {
  // "k3s version v1.21.2+k3s1 (5a67e8dc)". Newer ones follow it with "go version go1.22.5".
  for (const std::string_view line : sys::split(output, "\r\n")) {
    if (const auto words = sys::split(line);
        words.size() >= 3 && words[1] == "version" && words[2].starts_with("v1.")) {
      return parse_version(words[2]);
    }
  }
  return std::nullopt;
}

std::optional<Version> rancher_version(const Profile& profile,
                                       const std::map<std::string, std::string>& environment) {
  const auto variable = environment.find("CATTLE_SERVER_VERSION");
  return profile.name == "rancher" && variable != environment.end() ? parse_version(variable->second)
                                                                    : std::nullopt;
}

sys::Bytes usual_working_set(const Profile& profile, const std::optional<Version>& rancher) {
  if (profile.name == "rancher") {
    return sys::mebibytes(rancher && *rancher < Version{2, 6} ? 1126 : 1536);
  }
  // RKE2 has not been measured. It runs k3s's components as separate processes, and a CNI in pods.
  return sys::mebibytes(profile.name == "k3s" ? 563 : profile.name == "rke2" ? 1536 : 16);
}

}  // namespace ranchshim::tenants
