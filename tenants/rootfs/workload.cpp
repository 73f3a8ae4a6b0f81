#include "tenants/rootfs/workload.h"

#include <unistd.h>

#include <elf.h>
#include <fcntl.h>
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view default_search_path =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// Follows symlinks as the tenant will: an absolute one starts again at the tenant's root.
MappedPath resolve(const MountPlan& plan, const sys::Path& path) {
  return map_path(plan, sys::follow_links(path, [&](const sys::Path& step) {
                    return sys::link_target(map_path(plan, step).outside.value_or(""));
                  }));
}

std::optional<struct stat> status_of(const MappedPath& mapped) {
  return mapped.outside ? sys::stat_path(*mapped.outside) : std::nullopt;
}

bool will_be_made(const MountPlan& plan, const sys::Path& inside) {
  const auto leads_to = [&](const auto& mount) { return sys::is_within(mount.target, inside); };
  return std::any_of(plan.covers.begin(), plan.covers.end(), leads_to) ||
         std::any_of(plan.volumes.begin(), plan.volumes.end(), leads_to);
}

bool is_executable(const struct stat& status, const MappedPath& mapped) {
  return S_ISREG(status.st_mode) && ::access(mapped.outside->c_str(), X_OK) == 0;
}

// False where nothing is there. Throws for something that cannot be run.
bool is_command(const Workload& workload, const MountPlan& mounts, const sys::Path& path) {
  const std::string& program = workload.command.front();
  const MappedPath mapped = resolve(mounts, path);
  const auto status = status_of(mapped);
  if (status && !is_executable(*status, mapped)) {
    throw CommandError::from_errno(program, EACCES);
  }
  if (!status && mapped.cover && sys::stat_path(path)) {
    throw CommandError(sys::Error(fmt::format("cannot run \"{}\": {} is hidden by the tenant's own {}",
                                              program, mapped.inside, *mapped.cover),
                                  "move it elsewhere, or bring it in with storage.mounts", ENOENT));
  }
  return status.has_value();
}

}  // namespace

CommandError CommandError::from_errno(const std::string& program, int code) {
  const std::string action = fmt::format("run \"{}\"", program);
  switch (code) {
    case ENOENT:
      return CommandError(Error(fmt::format("cannot {}: command not found", action),
                                "check its spelling, PATH and, for a script, its #! line", code));
    case EACCES:
      return CommandError(system(code, action, "name a file that is executable (chmod +x)"));
    case ENOEXEC:
      return CommandError(
          system(code, action, "name a program for this machine, or a script with a #! line"));
    default:
      return CommandError(system(code, action));
  }
}

std::string_view search_path(const Environment& environment) {
  const auto found = environment.find("PATH");
  return found == environment.end() ? default_search_path : found->second;
}

bool is_compiled(const sys::Path& program) {
  std::string start(SELFMAG, '\0');
  const sys::Fd file = sys::open_file(program, O_RDONLY | O_NONBLOCK);
  return ::read(file.get(), start.data(), start.size()) == SELFMAG && start == ELFMAG;
}

std::optional<FoundProgram> find_program(const Workload& workload, const MountPlan& mounts,
                                         const std::string& program) {
  for (const sys::Path& candidate : command_candidates(program, workload.environment)) {
    try {
      const sys::Path path = workload.workdir / candidate;
      const MappedPath mapped = resolve(mounts, path);
      if (const auto status = status_of(mapped); status && is_executable(*status, mapped)) {
        return FoundProgram{path, *mapped.outside};
      }
    } catch (const sys::Error&) {
      continue;  // as a shell does
    }
  }
  return std::nullopt;
}

std::vector<sys::Path> command_candidates(const std::string& program, const Environment& environment) {
  if (program.find('/') != std::string::npos) {
    return {program};
  }
  std::vector<sys::Path> candidates;
  for (const std::string_view folder : sys::split(search_path(environment), ":")) {
    candidates.push_back(sys::Path(folder) / program);
  }
  return candidates;
}

void require_volumes(const Config& config) {
  const std::vector<Volume>& volumes = config.storage.mounts;
  for (std::size_t index = 0; index < volumes.size(); ++index) {
    if (!sys::stat_path(volumes[index].source)) {
      throw config.origins.error(fmt::format("storage.mounts[{}].source", index),
                                 fmt::format("{} does not exist", volumes[index].source),
                                 "create it, or take the mount out");
    }
  }
}

void require_workdir(const Config& config, const Workload& workload, const MountPlan& mounts) {
  const sys::Path& workdir = workload.workdir;
  const MappedPath mapped = resolve(mounts, workdir);
  const auto status = status_of(mapped);
  if (status ? S_ISDIR(status->st_mode) : will_be_made(mounts, mapped.inside)) {
    return;
  }
  if (!status && mapped.cover && sys::stat_path(workdir)) {
    throw config.origins.error(
        "workdir", fmt::format("{} is hidden by the tenant's own {}", workdir, *mapped.cover),
        "start from another directory, set workdir, or bring it in with storage.mounts");
  }
  throw config.origins.error("workdir", fmt::format("{} is not a directory in the tenant", workdir),
                             "create it, or name another");
}

void require_command(const Workload& workload, const MountPlan& mounts) {
  if (workload.command.empty()) {
    return;
  }
  const std::string& program = workload.command.front();
  auto failure = std::make_exception_ptr(CommandError::from_errno(program, ENOENT));
  for (const sys::Path& candidate : command_candidates(program, workload.environment)) {
    try {
      if (is_command(workload, mounts, workload.workdir / candidate)) {
        return;
      }
    } catch (const sys::Error&) {
      // As in a shell, the search goes on, past a dead mount too.
      failure = std::current_exception();
    }
  }
  std::rethrow_exception(failure);
}

}  // namespace ranchshim::tenants
