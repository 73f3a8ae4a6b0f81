#include "tenants/plan/surroundings.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "netns/host.h"
#include "sys/files.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

Environment own_environment() {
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

Surroundings Surroundings::observe() {
  Surroundings here;
  here.is_pid_one = ::getpid() == 1;
  here.on_host_network = netns::on_host_network();
  utsname names{};
  sys::check(::uname(&names), "read the hostname");
  here.hostname = names.nodename;
  here.address = netns::uplink_address();
  std::error_code gone;
  if (sys::Path workdir = std::filesystem::current_path(gone); !gone) {
    here.workdir = std::move(workdir);
  }
  here.runtime_dir = tenants::runtime_dir();
  here.environment = own_environment();
  here.in_container = here.is_pid_one || here.environment.contains("KUBERNETES_SERVICE_HOST") ||
                      sys::stat_path("/.dockerenv") || sys::stat_path("/run/.containerenv");
  here.resolv_conf = read_resolv_conf();
  here.mounts = sys::read_mountinfo();
  return here;
}

netns::ResolvConf read_resolv_conf() {
  return netns::parse_resolv_conf(sys::read_file_if_exists("/etc/resolv.conf").value_or(""));
}

Surroundings Surroundings::for_many() const {
  Surroundings theirs = *this;
  theirs.one_of_many = true;
  theirs.is_pid_one = false;
  return theirs;
}

sys::Path runtime_dir() {
  const char* const chosen = std::getenv("RANCHSHIM_RUNTIME_DIR");
  return sys::real_path(chosen != nullptr && *chosen != '\0' ? chosen : default_runtime_dir);
}

}  // namespace ranchshim::tenants
