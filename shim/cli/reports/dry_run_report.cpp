#include "shim/cli/reports/dry_run_report.h"

#include "shim/cli/reports/profile_report.h"
#include "shim/runtime/table.h"
#include "tenants/distro/ports.h"
#include "tenants/distro/secrets.h"
#include "tenants/spec/memory_need.h"
#include "tenants/state/json.h"

namespace ranchshim::shim {

using tenants::Json;

namespace {

template <typename Values>
Json texts(const Values& values) {
  Json list = Json::array();
  for (const auto& value : values) {
    list.push_back(to_string(value));
  }
  return list;
}

Json storage_of(const tenants::MountPlan& plan) {
  Json mounts = Json::array();
  for (const tenants::Mount& cover : plan.covers) {
    mounts.push_back(
        {{"target", cover.target},
         {"kind", to_string(cover.kind)},
         {"source", cover.has_source() ? Json(sys::normal(plan.data_dir / cover.source)) : Json()}});
  }
  for (const tenants::Volume& volume : plan.volumes) {
    mounts.push_back({{"target", volume.target},
                      {"kind", volume.read_only ? "read-only" : "volume"},
                      {"source", volume.source}});
  }
  return {{"data_dir", plan.data_dir},
          {"in_place", plan.in_place},
          {"root", plan.root == tenants::Root::overlay ? "overlay" : "shared"},
          {"mounts", mounts}};
}

Json network_of(const tenants::DryRun& tenant) {
  const netns::ClaimRequest& claims = tenant.reservation.claims;
  return {
      {"pool", to_string(claims.pool)},
      {"address", tenants::text_or_null(claims.address)},
      {"port_range", claims.range || claims.auto_range ? tenants::text_or_null(claims.range) : Json("none")},
      {"ports", tenants::ports_as_json(tenants::foreseen_ports(tenant.reservation.claims))},
      {"dns", texts(tenant.spec.network.resolvers)},
      {"mtu", tenants::or_null(tenant.spec.network.mtu)},
      {"allow_node_ports", tenant.spec.network.allow_node_ports},
      {"max_connections", tenants::or_null(tenant.spec.network.max_connections)},
      {"deny", texts(tenant.spec.network.deny)}};
}

Json resources_of(const tenants::Config& config) {
  const cgroups::Limits& limits = config.resources;
  const cgroups::IoLimits io = limits.io_max.value_or(cgroups::IoLimits{});
  return {{"memory", tenants::text_or_null(limits.memory)},
          {"memory_reserved", tenants::text_or_null(limits.memory_reserved)},
          {"swap", tenants::text_or_null(limits.swap)},
          {"cpu", tenants::text_or_null(limits.cpu)},
          {"cpu_weight", tenants::or_null(limits.cpu_weight)},
          {"io_weight", tenants::or_null(limits.io_weight)},
          {"io_max",
           {{"read_bytes", tenants::or_null(io.read_bytes)},
            {"write_bytes", tenants::or_null(io.write_bytes)},
            {"read_iops", tenants::or_null(io.read_operations)},
            {"write_iops", tenants::or_null(io.write_operations)}}},
          {"disk", tenants::text_or_null(config.disk_limit)},
          {"cpuset", tenants::text_or_null(limits.cpuset)},
          {"pids", tenants::or_null(limits.pids)}};
}

Json security_of(const tenants::DryRun& tenant) {
  const tenants::SecurityConfig& security = tenant.spec.security;
  return {{"user_namespace", security.user_namespace},
          {"seccomp", security.seccomp},
          {"drop_capabilities", texts(security.drop_capabilities)}};
}

Json health_of(const tenants::DryRun& tenant) {
  const tenants::HealthSpec& health = tenant.spec.health;
  return {{"checks", texts(health.checks)},
          {"start_checks", texts(health.start_checks)},
          {"period", sys::to_string(health.period)},
          {"timeout", sys::to_string(health.timeout)},
          {"failures", health.failures},
          {"start_timeout", sys::to_string(health.start_timeout)},
          {"listen", tenants::text_or_null(tenant.config.health.listen)}};
}

Json lifecycle_of(const tenants::DryRun& tenant) {
  return {{"restart", to_string(tenant.policy.restart.restart)},
          {"backoff_max", sys::to_string(tenant.policy.restart.backoff_max)},
          {"stop_timeout", sys::to_string(tenant.spec.stop_timeout)}};
}

Json gate_of(const tenants::DryRun& tenant) {
  const tenants::GatePolicy& gate = tenant.policy.gate;
  const sys::Bytes need =
      tenants::memory_need(tenant.config, tenant.reservation, tenant.config.resources.memory).bytes;
  return {{"dir", gate.dir},
          {"slots", gate.slots},
          {"spacing", sys::to_string(gate.spacing)},
          {"hold", sys::to_string(gate.hold)},
          {"memory", gate.checks_memory ? Json(to_string(sys::mebibytes(need.count >> 20U))) : Json(false)}};
}

// Settings and notices may repeat what the user wrote.
void hide_secrets_in(Json& value) {
  if (value.is_string()) {
    value = tenants::hide_secrets(value.get<std::string>());
  } else if (value.is_structured()) {
    std::for_each(value.begin(), value.end(), hide_secrets_in);
  }
}

Json report(const tenants::DryRun& tenant) {
  Json variables = Json::array();
  for (const auto& [name, value] : tenant.config.env) {
    variables.push_back(name);
  }
  Json notices = Json::array();
  for (const tenants::Finding& notice : tenant.reservation.notices) {
    notices.push_back({{"message", notice.message}, {"hint", notice.hint}});
  }
  const std::vector<std::string>& command = tenant.spec.workload.command;
  Json fields{{"name", tenant.spec.name},
              {"file", tenants::or_null(tenant.config.file)},
              {"profile", tenant.reservation.profile->name},
              {"command", command.empty() ? Json() : Json(tenants::hide_secret_arguments(command))},
              {"workdir", tenant.spec.workload.workdir},
              {"hostname", tenant.spec.hostname},
              {"env", variables},
              {"storage", storage_of(tenant.spec.mounts)},
              {"network", network_of(tenant)},
              {"resources", resources_of(tenant.config)},
              {"health", health_of(tenant)},
              {"lifecycle", lifecycle_of(tenant)},
              {"gate", gate_of(tenant)},
              {"security", security_of(tenant)},
              {"kubernetes", kubernetes_report(tenant)},
              {"notices", notices}};
  for (const char* key : {"health", "kubernetes", "notices"}) {
    hide_secrets_in(fields[key]);
  }
  return fields;
}

std::string cell(const Json& value) {
  if (value.is_null()) {
    return "-";
  }
  return value.is_string() ? value.get<std::string>() : tenants::dump_line(value);
}

// The text is made from the JSON, so that the two never differ. A list of objects becomes a table.
void add_rows(const std::string& key, const Json& value, Table& table) {
  if (value.is_object()) {
    for (const auto& member : value.items()) {
      add_rows(key.empty() ? member.key() : key + "." + member.key(), member.value(), table);
    }
  } else if (value.is_array() && !value.empty() && value.front().is_object()) {
    for (const Json& item : value) {
      std::vector<std::string> cells{&item == &value.front() ? key : ""};
      std::transform(item.begin(), item.end(), std::back_inserter(cells), cell);
      table.add(std::move(cells));
    }
  } else if (!value.empty() || key == "network.address" || key == "network.port_range") {
    table.add({key, value.is_null() ? "chosen at the first start" : cell(value)});
  }
}

}  // namespace

std::string dry_runs_as_json(std::span<const tenants::DryRun> dry_runs) {
  Json reports = Json::array();
  std::transform(dry_runs.begin(), dry_runs.end(), std::back_inserter(reports), report);
  return tenants::dump_page(reports);
}

std::string dry_runs_as_text(std::span<const tenants::DryRun> dry_runs) {
  std::vector<std::string> pages;
  for (const tenants::DryRun& tenant : dry_runs) {
    Json fields = report(tenant);
    fields["notices"] = Json();
    fields["network"]["ports"] = Json::array();
    for (const netns::Publication& port : tenants::foreseen_ports(tenant.reservation.claims)) {
      fields["network"]["ports"].push_back({{"name", port.name}, {"route", describe_port(port)}});
    }
    // A settings file's rows would make the first column as wide as a path.
    const Json files = tenant.spec.cluster ? std::exchange(fields["kubernetes"]["settings"], {}) : Json();
    Table table;
    add_rows("", fields, table);
    for (const auto& file : files.items()) {
      table.add({"kubernetes.settings", file.key()});
      for (const auto& setting : file.value().items()) {
        table.add({"", fmt::format("  {}: {}", setting.key(), tenants::dump_line(setting.value()))});
      }
    }
    for (const tenants::Finding& notice : tenant.reservation.notices) {
      table.add({"notice", tenants::hide_secrets(notice.hint.empty() ? notice.message
                                                                     : notice.message + "; " + notice.hint)});
    }
    pages.push_back(table.render());
  }
  return fmt::to_string(fmt::join(pages, "\n"));
}

}  // namespace ranchshim::shim
