// Whether the tenant will find its command, working directory and volumes, worked out before
// anything is mounted.
#pragma once

#include <string>
#include <vector>

#include "tenants/rootfs/mount_plan.h"

namespace ranchshim::tenants {

struct Workload {
  std::vector<std::string> command;  // empty where the file leaves it to the command line
  sys::Path workdir;
  Environment environment;
  bool has_default_workdir = false;  // then / will do, once that is gone
};

// A command that cannot be run. code() is ENOENT where it was not found.
class CommandError : public sys::Error {
 public:
  explicit CommandError(const sys::Error& error) : sys::Error(error) {}
  static CommandError from_errno(const std::string& program, int code);
};

struct FoundProgram {
  sys::Path inside;   // as the tenant calls it
  sys::Path outside;  // the file itself, by the launcher's path
};

// PATH, or the default for it.
std::string_view search_path(const Environment& environment);
std::optional<FoundProgram> find_program(const Workload& workload, const MountPlan& mounts,
                                         const std::string& program);
// As against a script. `program` is the launcher's path.
bool is_compiled(const sys::Path& program);
// Where a shell would look for `program`, in order.
std::vector<sys::Path> command_candidates(const std::string& program, const Environment& environment);

void require_volumes(const Config& config);
void require_workdir(const Config& config, const Workload& workload, const MountPlan& mounts);
// Throws a CommandError. A workload without a command passes.
void require_command(const Workload& workload, const MountPlan& mounts);

}  // namespace ranchshim::tenants
