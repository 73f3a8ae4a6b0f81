#include "shim/doctor/checks/subject.h"

#include <algorithm>

#include "sys/files.h"
#include "sys/machine.h"
#include "sys/text.h"

namespace ranchshim::shim::doctor {

bool is_kubernetes(const tenants::DryRun& tenant) {
  return needs_of(tenant).is_kubernetes;
}

bool has_user_namespace(const tenants::DryRun& tenant) {
  return tenant.config.security.user_namespace;
}

bool runs_kubelet(const tenants::DryRun& tenant) {
  return needs_of(tenant).runs_kubelet;
}

bool has_only_legacy_iptables(const tenants::DryRun& tenant) {
  return needs_of(tenant).legacy_image == tenants::LegacyImage::yes;
}

bool Subject::runs_kubernetes() const {
  return std::ranges::any_of(dry_runs, is_kubernetes);
}

bool Subject::sees_node_files() const {
  return (!host.in_container && sys::in_initial_namespaces()) || sys::stat_path("/run/systemd/system");
}

std::uint64_t Subject::largest(std::uint64_t tenants::Allowance::*share) const {
  std::uint64_t most = 0;
  for (const tenants::DryRun& tenant : dry_runs) {
    most = std::max(most, needs_of(tenant).allowance.*share);
  }
  return most;
}

std::string Subject::headcount() const {
  return fmt::format("{} tenant{}", tenants, tenants == 1 ? "" : "s");
}

std::optional<std::uint64_t> read_sysctl(std::string_view name) {
  std::string relative(name);
  std::ranges::replace(relative, '.', '/');
  const std::string text = sys::read_file_if_exists("/proc/sys/" + relative).value_or("");
  const auto words = sys::split(text);
  return words.empty() ? std::nullopt : sys::parse_number<std::uint64_t>(words.front());
}

std::string sysctl_remedy(std::string_view name, std::string_view value) {
  return fmt::format("on the node, run `sysctl -w {0}={1}`, and keep it in /etc/sysctl.d/90-ranchshim.conf",
                     name, value);
}

std::vector<sys::Path> entries_of(const sys::Path& folder) {
  std::error_code ignored;
  const std::filesystem::directory_iterator listing(folder, ignored);
  std::vector<sys::Path> entries(begin(listing), end(listing));
  std::ranges::sort(entries);
  return entries;
}

}  // namespace ranchshim::shim::doctor
