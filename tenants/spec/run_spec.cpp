#include "tenants/spec/run_spec.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "sys/files.h"
#include "tenants/distro/abilities.h"
#include "tenants/distro/command_line.h"
#include "tenants/spec/adoption.h"
#include "tenants/spec/command.h"
#include "tenants/spec/environment.h"
#include "tenants/spec/settings.h"
#include "tenants/spec/unfit_settings.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view wrapper_folder = "/run/ranchshim-bin";

RunSpec plain_spec(const Plan& plan, const Identity& identity, const RunLimits& limits) {
  return {.mounts = plan.mounts,
          .workload = plan.workload,
          .limits = limits.effective,
          .files = generated_files(plan, identity),
          .shadow_files = shadow_files(identity, limits.ceiling)};
}

// The command's own, where it names one. Rancher and a user's script find theirs on PATH.
std::optional<std::string> named_distribution(const Plan& plan) {
  const std::vector<std::string> words = find_program_call(plan.workload.command).words;
  return !words.empty() && sys::Path(words.front()).filename() == plan.profile->distribution
             ? std::optional(words.front())
             : std::nullopt;
}

std::optional<FoundProgram> find_distribution(const Plan& plan) {
  return find_program(plan, named_distribution(plan).value_or(std::string(plan.profile->distribution)));
}

// It puts the flags where k3s itself puts those of a config.yaml: first, so that its caller's win.
std::string wrapper_script(const sys::Path& program, std::string_view role,
                           const std::vector<std::string>& flags) {
  std::vector<std::string> quoted;
  std::ranges::transform(flags, std::back_inserter(quoted), shell_quoted);
  return fmt::format(R"(#!/bin/sh
# Made by ranchshim, for a k3s that would miss the settings files.
subcommand=
for word do
  shift
  set -- "$@" "$word"
  case $subcommand:$word in
    :-*) ;;
    :{0}) subcommand=$word; set -- "$@" {1} ;;
    :*) subcommand=$word ;;
  esac
done
exec {2} "$@"
)",
                     role, fmt::join(quoted, " "), shell_quoted(program.native()));
}

void deliver_as_flags(const Plan& plan, const SettingMap& settings, RunSpec& spec) {
  Environment& environment = spec.workload.environment;
  std::vector<std::string> flags;
  for (const auto& [key, value] : settings) {
    for (const std::string& text : as_list(value)) {
      if (const auto variable = secret_variable(key)) {
        environment[std::string(*variable)] = text;
      } else {
        flags.push_back(fmt::format("--{}={}", key, text));
      }
    }
  }
  if (named_distribution(plan)) {
    if (names_role(*plan.profile, plan.workload.command)) {
      spec.workload.command = with_arguments(spec.workload.command, flags);
    }
  } else if (const auto program = find_distribution(plan)) {
    const bool is_agent = role_of(*plan.profile, plan.workload.command) == Role::agent;
    spec.files.push_back({sys::Path(wrapper_folder) / plan.profile->distribution,
                          wrapper_script(program->inside, is_agent ? "agent" : "server", flags), 0755});
    environment["PATH"] = fmt::format("{}:{}", wrapper_folder, search_path(environment));
  }
}

bool is_compiled(const sys::Path& program) {
  std::string start(SELFMAG, '\0');
  const sys::Fd file = sys::open_file(program, O_RDONLY | O_NONBLOCK);
  return ::read(file.get(), start.data(), start.size()) == SELFMAG && start == ELFMAG;
}

}  // namespace

RunSpec specify_run(const Plan& plan, const Identity& identity, const RunLimits& limits,
                    const std::optional<Version>& version) {
  RunSpec spec = plain_spec(plan, identity, limits);
  if (!plan.profile->is_kubernetes()) {
    return spec;
  }
  RunSettings settings = settings_for_run(plan, identity, limits.ceiling, {version, limits.has_cgroup_v1});
  std::ranges::move(settings_files(plan, settings.generated), std::back_inserter(spec.files));
  add_profile_environment(plan, identity, limits.ceiling, settings.generated, spec.workload.environment);
  if (!settings.generated.as_flags.empty()) {
    deliver_as_flags(plan, settings.generated.as_flags, spec);
  }
  spec.exec_environment = exec_environment(plan, settings.generated.effective);
  spec.unawaited_processes = "containerd-shim";
  spec.notices = std::move(settings.notices);
  if (auto copy = hidden_resolv_conf(plan, settings.generated.effective)) {
    spec.files.push_back(std::move(*copy));
  }
  // The plan has judged the tenant file's own limits.
  const cgroups::Ceiling from_above{plan.config.resources.memory ? std::nullopt : limits.ceiling.memory,
                                    plan.config.resources.cpu ? std::nullopt : limits.ceiling.cpu};
  if (const auto fault = find_unfit_limit(plan, settings.generated.effective, from_above)) {
    spec.notices.push_back({fault->what(), fault->hint()});
  }
  if (const auto move = manual_etcd_move(plan, identity.address, version)) {
    spec.notices.push_back({move->message, move->hint});
  }
  spec.cluster_record = std::move(settings.record);
  return spec;
}

std::optional<VersionQuerySpec> specify_version_query(const Plan& plan, const Identity& identity,
                                                      const RunLimits& limits) {
  const auto program = plan.profile->is_kubernetes() ? find_distribution(plan) : std::nullopt;
  if (!program) {
    return std::nullopt;
  }
  RunSpec spec = plain_spec(plan, identity, limits);
  spec.workload.command = {program->inside, "--version"};
  spec.workload.workdir = "/";
  if (is_compiled(program->outside)) {
    return VersionQuerySpec{std::move(spec), std::chrono::seconds(60)};
  }
  // A script of that name may ignore its arguments and start a server. It finds no data to touch.
  for (Mount& cover : spec.mounts.covers) {
    if (cover.has_source()) {
      cover = {.kind = Mount::Kind::fresh, .target = cover.target, .mode = cover.mode};
    }
  }
  for (Volume& volume : spec.mounts.volumes) {
    volume.read_only = true;
  }
  return VersionQuerySpec{std::move(spec), std::chrono::seconds(5)};
}

}  // namespace ranchshim::tenants
