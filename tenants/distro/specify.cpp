#include "tenants/distro/specify.h"

#include <algorithm>

#include "sys/files.h"
#include "tenants/distro/abilities.h"
#include "tenants/distro/adoption.h"
#include "tenants/distro/checks.h"
#include "tenants/distro/command_line.h"
#include "tenants/distro/environment.h"
#include "tenants/distro/ports.h"
#include "tenants/distro/unfit_settings.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view wrapper_folder = "/run/ranchshim-bin";

// The command's own, where it names one. Rancher and a user's script find theirs on PATH.
std::optional<std::string> named_distribution(const TenantInputs& tenant) {
  const std::vector<std::string> words = find_program_call(tenant.workload.command).words;
  return !words.empty() && sys::Path(words.front()).filename() == tenant.profile->distribution
             ? std::optional(words.front())
             : std::nullopt;
}

std::optional<FoundProgram> find_distribution(const TenantInputs& tenant) {
  return find_program(tenant.workload, tenant.mounts,
                      named_distribution(tenant).value_or(std::string(tenant.profile->distribution)));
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

void deliver_as_flags(const TenantInputs& tenant, const SettingMap& settings, ClusterRun& run) {
  Environment& environment = run.workload.environment;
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
  if (named_distribution(tenant)) {
    if (names_role(*tenant.profile, tenant.workload.command)) {
      run.workload.command = with_arguments(run.workload.command, flags);
    }
  } else if (const auto program = find_distribution(tenant)) {
    const bool is_agent = role_of(*tenant.profile, tenant.workload.command) == Role::agent;
    run.files.push_back({sys::Path(wrapper_folder) / tenant.profile->distribution,
                         wrapper_script(program->inside, is_agent ? "agent" : "server", flags), 0755});
    environment["PATH"] = fmt::format("{}:{}", wrapper_folder, search_path(environment));
  }
}

std::vector<netns::Subnet> ipv4_subnets(const std::vector<std::string>& ranges) {
  std::vector<netns::Subnet> subnets;
  for (const std::string& range : ranges) {
    try {
      subnets.push_back(netns::parse_subnet(range));
    } catch (const sys::Error&) {
      // An IPv6 range, or one that is the distribution's to judge.
      continue;
    }
  }
  return subnets;
}

void require_pinned(const TenantView& tenant, const PinnedSettings& pinned) {
  for (const auto& [key, value] : tenant.pinned) {
    if (value != pinned.at(key)) {
      throw sys::Error(
          fmt::format("the setting {} has changed since the launcher started", key),
          "run ranchshim restart --fresh, or start the launcher again, so that it plans for the new value");
    }
  }
}

// To the container's volume on the settings directory, where k3s alone would have written it.
std::optional<ExportedFile> exported_kubeconfig(const TenantView& tenant) {
  const sys::Path file = tenant.profile->kubeconfig;
  // A mount on the file itself is the tenant's to write.
  if (!tenant.mounts.settings_volume || tenant.role() != Role::server ||
      map_path(tenant.mounts, file).cover == file) {
    return std::nullopt;
  }
  return ExportedFile{file, *tenant.mounts.settings_volume};
}

std::vector<std::string> pending_settings(const TenantView& tenant) {
  std::vector<std::string> pending;
  if (!tenant.claims.auto_range || tenant.claims.range || tenant.role() == Role::agent) {
    return pending;
  }
  if (!tenant.adopted) {
    pending.emplace_back("service-node-port-range");
  }
  const netns::Publication* api = api_publication(tenant.claims.publications);
  if (tenant.config.kubernetes.advertise_address && api != nullptr && !api->host_port) {
    pending.emplace_back("advertise-port");
  }
  return pending;
}

ClusterSpec spec_of(const TenantView& tenant, const RunSettings& settings) {
  ClusterSpec spec{.places = tenant.places(),
                   .runs_until_stopped = runs_until_stopped(*tenant.profile, tenant.workload.command) &&
                                         !tenant.settings.is_on("cluster-reset"),
                   .repairs = profile_repairs(tenant),
                   .reset = {tenant.places(), rules_of(tenant), resets_etcd(tenant)},
                   .kubeconfig = exported_kubeconfig(tenant),
                   .record = settings.record,
                   .user_files = tenant.user_files,
                   .settings_files = settings.generated.files,
                   .has_settings_as_flags = !settings.generated.as_flags.empty(),
                   .overridden = settings.generated.overridden,
                   .pending = pending_settings(tenant)};
  std::ranges::transform(settings.notices, std::back_inserter(spec.overridden), &Finding::message);
  return spec;
}

std::vector<Finding> judge_run(const TenantView& tenant, const DistroSettings& effective,
                               const cgroups::Ceiling& ceiling, const std::optional<Version>& version) {
  std::vector<Finding> findings;
  // The reservation has judged the tenant file's own limits.
  const cgroups::Limits& asked = tenant.config.resources;
  const cgroups::Ceiling from_above{asked.memory ? std::nullopt : ceiling.memory,
                                    asked.cpu ? std::nullopt : ceiling.cpu};
  if (const auto fault = find_unfit_limit(tenant, effective, from_above)) {
    findings.push_back(Finding::warning(*fault));
  }
  if (auto move =
          tenant.claims.address ? manual_etcd_move(tenant, *tenant.claims.address, version) : std::nullopt) {
    findings.push_back(std::move(*move));
  }
  return findings;
}

}  // namespace

ClusterRun specify_cluster(TenantInputs inputs, const PinnedSettings& pinned, const cgroups::Ceiling& ceiling,
                           const SettingsTarget& target, const std::optional<SharedPrograms>& programs) {
  const TenantView tenant = view_tenant(std::move(inputs));
  require_pinned(tenant, pinned);
  const RunSettings settings = settings_for_run(tenant, ceiling, target);
  const GeneratedSettings& generated = settings.generated;

  ClusterRun run{.spec = spec_of(tenant, settings),
                 .workload = tenant.workload,
                 .mounts = tenant.mounts,
                 .files = settings_files(tenant, generated),
                 .exec_environment = exec_environment(tenant, generated.effective),
                 .runtime = {"containerd", "containerd-shim"},
                 // Rancher takes an old kubeconfig for a sign that k3s is up.
                 .stale_files = {tenant.profile->kubeconfig},
                 .inner_subnets = ipv4_subnets(tenant.inner_ranges),
                 .checks = profile_checks(tenant),
                 .start_checks = profile_start_checks(tenant),
                 .notices = settings.notices};
  if (const auto program = find_distribution(tenant)) {
    run.spec.program = program->outside;
  }
  if (program_to_share(tenant)) {
    share_programs(programs, run.mounts);
  }
  add_profile_environment(tenant, ceiling, target.version, generated, run.workload.environment);
  if (!generated.as_flags.empty()) {
    deliver_as_flags(tenant, generated.as_flags, run);
  }
  if (auto copy = hidden_resolv_conf(tenant, generated.effective)) {
    run.files.push_back(std::move(*copy));
  }
  std::ranges::move(judge_run(tenant, generated.effective, ceiling, target.version),
                    std::back_inserter(run.notices));
  return run;
}

std::optional<sys::Path> program_to_share(const TenantInputs& inputs) {
  return inputs.may_share_programs ? find_shareable_program(inputs, find_distribution(inputs)) : std::nullopt;
}

std::vector<netns::Subnet> default_inner_subnets() {
  return ipv4_subnets({default_cluster_range, default_service_range});
}

std::optional<VersionCommand> version_command(TenantInputs inputs) {
  if (!inputs.profile->is_kubernetes()) {
    return std::nullopt;
  }
  gather_user_files(*inputs.profile, inputs.mounts);
  const auto program = find_distribution(inputs);
  if (!program) {
    return std::nullopt;
  }
  return VersionCommand{
      {program->inside, "--version"}, std::move(inputs.mounts), !is_compiled(program->outside)};
}

}  // namespace ranchshim::tenants
