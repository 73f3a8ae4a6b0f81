#include "sys/machine.h"

#include <unistd.h>

#include <cstdlib>

#include "sys/files.h"

namespace ranchshim::sys {

std::uint64_t online_cpus() {
  return static_cast<std::uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN));
}

bool in_container() {
  return ::getpid() == 1 || std::getenv("KUBERNETES_SERVICE_HOST") != nullptr || stat_path("/.dockerenv") ||
         stat_path("/run/.containerenv");
}

bool in_initial_namespaces() {
  const auto is_initial = [](const char* link, ino_t initial) {
    const auto status = stat_path(link);
    return !status || status->st_ino == initial;
  };
  // The kernel gives its first namespaces fixed numbers.
  return is_initial("/proc/self/ns/pid", 0xEFFFFFFC) && is_initial("/proc/self/ns/cgroup", 0xEFFFFFFB);
}

}  // namespace ranchshim::sys
