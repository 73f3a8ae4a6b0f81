#include "tenants/spec/host.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "netns/kernel/host.h"
#include "sys/files.h"
#include "sys/machine.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::tenants {
namespace {

Environment read_environ() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (const std::size_t equals = assignment.find('='); equals != std::string_view::npos) {
      environment.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
  }
  return environment;
}

}  // namespace

netns::ResolvConf read_resolv_conf() {
  return netns::parse_resolv_conf(sys::read_file_if_exists(resolv_conf_path).value_or(""));
}

Host Host::observe() {
  Host host;
  host.is_pid_one = ::getpid() == 1;
  host.on_host_network = netns::on_host_network();
  utsname names{};
  sys::check(::uname(&names), "read the hostname");
  host.hostname = names.nodename;
  host.address = netns::uplink_address();
  std::error_code gone;
  if (sys::Path workdir = std::filesystem::current_path(gone); !gone) {
    host.workdir = std::move(workdir);
  }
  host.runtime_dir = tenants::runtime_dir();
  host.environment = read_environ();
  host.in_container = sys::in_container();
  host.resolv_conf = read_resolv_conf();
  host.mounts = sys::read_mountinfo();
  return host;
}

Host Host::refreshed() const {
  Host host = *this;
  host.address = netns::uplink_address();
  host.resolv_conf = read_resolv_conf();
  if (std::error_code gone; workdir && !std::filesystem::is_directory(*workdir, gone)) {
    host.workdir.reset();
  }
  return host;
}

Host Host::for_many() const {
  Host theirs = *this;
  theirs.one_of_many = true;
  theirs.is_pid_one = false;
  return theirs;
}

}  // namespace ranchshim::tenants
