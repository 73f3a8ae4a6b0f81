#include "tenants/plan/settings.h"

#include <unistd.h>

#include "sys/files.h"
#include "tenants/plan/ports.h"

namespace ranchshim::tenants {
namespace {

OwnSettings own_settings(const Plan& plan) {
  OwnSettings own = read_own_settings(*plan.profile, plan.kubernetes.own_files);
  const auto arguments = distribution_arguments(*plan.profile, plan.workload.command);
  own.arguments.assign(arguments.begin(), arguments.end());
  return own;
}

GeneratedSettings generate(const Plan& plan, const std::vector<netns::Publication>& ports,
                           std::optional<netns::PortRange> range, const cgroups::Ceiling& ceiling) {
  TenantFacts facts;
  facts.role = role_of(*plan.profile, plan.workload.command);
  // Pods' tenants may all be called "default", and then their hostnames differ.
  facts.seed = plan.name + '/' + plan.hostname;
  if (const netns::Publication* api = api_publication(ports)) {
    facts.api_host_port = api->host_port;
    if (const auto address = api->host_ip ? api->host_ip : plan.kubernetes.node_address) {
      facts.node_addresses = {to_string(*address)};
    }
  }
  if (const auto forwarded = range && !plan.adopted ? netns::forwarded_part(*range) : std::nullopt) {
    facts.node_ports = to_string(*forwarded);
  }
  facts.cpu_limit = ceiling.cpu;
  facts.node_cpu = {static_cast<std::uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN)) * 1000};
  const OwnSettings own = plan.kubernetes.own_files_readable ? own_settings(plan) : OwnSettings{};
  return generate_settings(*plan.profile, plan.config.kubernetes, own, facts);
}

}  // namespace

void probe_own_files(Plan& plan) {
  try {
    static_cast<void>(own_settings(plan));
  } catch (const sys::Error& error) {
    if (error.code() != EACCES || ::geteuid() == 0) {
      throw;
    }
    plan.kubernetes.own_files_readable = false;
    plan.notices.push_back({error.what(), "run as root to see how your own settings combine with these"});
  }
}

PinnedSettings pinned_settings(const Profile& profile, const Settings& effective) {
  PinnedSettings pinned;
  for (const std::string_view key : {profile.api_port_setting, std::string_view("data-dir")}) {
    const Settings::Value* const value = effective.last(key);
    pinned[key] = value != nullptr ? value->text : "";
  }
  return pinned;
}

GeneratedSettings foreseen_settings(const Plan& plan, const cgroups::Ceiling& ceiling) {
  return generate(plan, foreseen_ports(plan), plan.claims.range, ceiling);
}

std::vector<GeneratedFile> settings_files(const Plan& plan, const Identity& identity,
                                          const cgroups::Ceiling& ceiling) {
  std::vector<GeneratedFile> files;
  if (!plan.profile->is_kubernetes()) {
    return files;
  }
  for (const OwnFile& file : plan.kubernetes.own_files) {
    if (const auto status = file.is_mounted ? std::nullopt : sys::stat_path(file.source)) {
      files.push_back({file.target, sys::read_file(file.source), status->st_mode & ACCESSPERMS});
    }
  }
  const GeneratedSettings generated = generate(plan, identity.ports, identity.range, ceiling);
  for (const auto& [key, value] : pinned_settings(*plan.profile, generated.effective)) {
    if (value != plan.kubernetes.pinned.at(key)) {
      throw sys::Error(fmt::format("the setting {} has changed since the launcher started", key),
                       "start the launcher again, so that it plans for the new value");
    }
  }
  for (const SettingsFile& file : generated.files) {
    files.push_back({plan.profile->settings_directory / file.path, to_settings_file(file.settings), 0600});
  }
  return files;
}

}  // namespace ranchshim::tenants
