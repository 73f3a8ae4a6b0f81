// Checks of a distribution's services and policies. They read files only, and switch nothing.
#include <unistd.h>

#include <algorithm>

#include "netns/names.h"
#include "shim/doctor/checks/checks.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim::doctor {
namespace {

bool is_link_or_file(const sys::Path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

bool is_enabled(const std::string& unit) {
  const sys::Path units = "/etc/systemd/system";
  const bool masked = sys::real_path(units / unit) == "/dev/null";
  return !masked && std::ranges::any_of(entries_of(units), [&](const sys::Path& folder) {
    return folder.extension() == ".wants" && is_link_or_file(folder / unit);
  });
}

bool leaves_unmanaged(const sys::Path& file, const std::string& pattern) {
  const std::string text = file.extension() == ".conf" ? sys::read_file_if_exists(file).value_or("") : "";
  return std::ranges::any_of(sys::split(text, "\n"), [&](std::string_view line) {
    return sys::trim(line).starts_with("unmanaged-devices") && line.find(pattern) != std::string_view::npos;
  });
}

bool has_selinux_module(std::string_view name) {
  // /var/lib/selinux/POLICY/active/modules/PRIORITY/NAME, which only root may read.
  for (const sys::Path& policy : entries_of("/var/lib/selinux")) {
    for (const sys::Path& priority : entries_of(policy / "active/modules")) {
      if (priority.filename() != "disabled" && sys::stat_path(priority / name) &&
          !sys::stat_path(policy / "active/modules/disabled" / name)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Verdict check_nm_cloud_setup(const Subject& subject) {
  if (!subject.sees_node_files()) {
    return hidden_by_container("the node's services");
  }
  if (is_enabled("nm-cloud-setup.service") || is_enabled("nm-cloud-setup.timer")) {
    return warn("nm-cloud-setup is enabled; its routing rules can send tenants' traffic out of the node",
                "run `systemctl disable --now nm-cloud-setup.service nm-cloud-setup.timer`, and reboot");
  }
  return ok("nm-cloud-setup is not enabled");
}

Verdict check_network_manager(const Subject& subject) {
  if (!subject.sees_node_files()) {
    return hidden_by_container("the node's services");
  }
  if (!sys::stat_path("/run/NetworkManager")) {
    return ok("NetworkManager is not running");
  }
  const std::string pattern = fmt::format("interface-name:{}*", netns::link_prefix);
  std::vector<sys::Path> files{"/etc/NetworkManager/NetworkManager.conf"};
  for (const sys::Path top : {"/etc", "/run", "/usr/lib"}) {
    std::ranges::copy(entries_of(top / "NetworkManager/conf.d"), std::back_inserter(files));
  }
  if (std::ranges::any_of(files, [&](const sys::Path& file) { return leaves_unmanaged(file, pattern); })) {
    return ok("NetworkManager leaves tenants' links alone");
  }
  return warn("NetworkManager is running, and has not been told to leave tenants' links alone",
              fmt::format("run `printf '[keyfile]\\nunmanaged-devices+={}\\n' "
                          ">/etc/NetworkManager/conf.d/ranchshim.conf && systemctl reload NetworkManager`",
                          pattern));
}

Verdict check_selinux(const Subject& subject) {
  const auto enforce = sys::read_file_if_exists("/sys/fs/selinux/enforce");
  const bool in_kernel =
      enforce || sys::read_file("/proc/filesystems").find("selinuxfs") != std::string::npos;
  if (!in_kernel || (enforce ? !enforce->starts_with('1') : subject.sees_node_files())) {
    return ok("SELinux is not enforcing");
  }
  if (!subject.sees_node_files()) {
    return hidden_by_container("the node's SELinux policy");
  }
  if (::geteuid() != 0) {
    return needs_root();
  }
  for (const tenants::DryRun& tenant : subject.dry_runs) {
    const std::string_view distribution = needs_of(tenant).selinux_policy;
    if (!distribution.empty() && !has_selinux_module(distribution)) {
      return {needs_of(tenant).needs_selinux_policy ? Level::fail : Level::warn,
              fmt::format("SELinux is enforcing, and the {} policy is not installed", distribution),
              fmt::format("run `dnf install container-selinux {}-selinux`, with Rancher's RPM repository",
                          distribution)};
    }
  }
  return ok("SELinux is enforcing, with the policies that the tenants need");
}

}  // namespace ranchshim::shim::doctor
