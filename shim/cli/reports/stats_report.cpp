#include "shim/cli/reports/stats_report.h"

#include <cmath>

#include "shim/runtime/table.h"
#include "tenants/state/json.h"

namespace ranchshim::shim {

using tenants::Json;

namespace {

std::optional<double> sample_of(const Samples& samples, std::string_view name) {
  const auto found = samples.find(name);
  return found != samples.end() ? std::optional(found->second) : std::nullopt;
}

// A new launcher counts from 0 again.
std::optional<double> growth(const TenantStats& tenant, std::string_view name) {
  const auto before = sample_of(tenant.before, name);
  const auto now = sample_of(tenant.now, name);
  return before && now && *now >= *before ? std::optional(*now - *before) : std::nullopt;
}

Json ratio(std::optional<double> part, std::optional<double> whole) {
  return part && whole ? Json(*whole > 0 ? std::round(*part / *whole * 1000) / 1000 : 0.0) : Json();
}

Json fields_of(const TenantStats& tenant) {
  const auto real = [&](std::string_view name) { return tenants::or_null(sample_of(tenant.now, name)); };
  const auto count = [&](std::string_view name) {
    const auto sample = sample_of(tenant.now, name);
    return sample ? Json(static_cast<std::uint64_t>(*sample)) : Json();
  };
  return {{"name", tenant.name},
          {"state", to_string(tenant.state)},
          {"cpu_cores", ratio(growth(tenant, "cpu_seconds_total"), tenant.seconds_between)},
          {"cpu_limit_cores", real("cpu_limit_cores")},
          {"cpu_throttled_ratio",
           ratio(growth(tenant, "cpu_throttled_periods_total"), growth(tenant, "cpu_periods_total"))},
          {"cpu_seconds", real("cpu_seconds_total")},
          {"cpu_throttled_seconds", real("cpu_throttled_seconds_total")},
          {"memory_bytes", count("memory_bytes")},
          {"memory_working_set_bytes", count("memory_working_set_bytes")},
          {"memory_limit_bytes", count("memory_limit_bytes")},
          {"oom_kills", count("oom_kills_total")},
          {"disk_bytes",
           tenant.disk && count("disk_bytes").is_null() ? Json(tenant.disk->count) : count("disk_bytes")},
          {"disk_limit_bytes", count("disk_limit_bytes")},
          {"io_limits",
           {{"read_bytes", count("io_read_limit_bytes_per_second")},
            {"write_bytes", count("io_write_limit_bytes_per_second")},
            {"read_iops", count("io_read_limit_operations_per_second")},
            {"write_iops", count("io_write_limit_operations_per_second")}}},
          {"connections_limit", count("connections_limit")},
          {"connections_limit_drops", count("connections_limit_drops_total")},
          {"pids", count("pids")},
          {"pids_limit", count("pids_limit")},
          {"pids_limit_hits", count("pids_limit_hits_total")},
          {"network_receive_bytes", count("network_receive_bytes_total")},
          {"network_transmit_bytes", count("network_transmit_bytes_total")}};
}

std::string size_cell(double bytes) {
  constexpr double mebibyte = 1U << 20U;
  return bytes < 1024 * mebibyte ? fmt::format("{:.0f}Mi", bytes / mebibyte)
                                 : fmt::format("{:.1f}Gi", bytes / 1024 / mebibyte);
}

// "USED / LIMIT", or as much of that as there is.
std::string usage_cell(const Json& used, const Json& limit, std::string (*show)(double)) {
  return used.is_null() ? "-" : show(used) + (limit.is_null() ? "" : " / " + show(limit));
}

}  // namespace

std::string stats_as_json(std::span<const TenantStats> tenants) {
  Json list = Json::array();
  std::ranges::transform(tenants, std::back_inserter(list), fields_of);
  return tenants::dump_page(list);
}

std::string stats_as_table(std::span<const TenantStats> tenants) {
  const auto cores = [](double count) { return fmt::format("{:.2f}", count); };
  const auto share = [](double part) { return fmt::format("{:.0f}%", part * 100); };
  const auto whole = [](double count) { return fmt::format("{:.0f}", count); };
  Table table;
  table.add({"NAME", "STATE", "CPU", "THROTTLED", "MEMORY", "DISK", "PIDS"});
  for (const TenantStats& tenant : tenants) {
    Json fields = fields_of(tenant);
    table.add({tenant.name, fields["state"],
               usage_cell(fields.at("cpu_cores"), fields.at("cpu_limit_cores"), cores),
               usage_cell(fields.at("cpu_throttled_ratio"), {}, share),
               usage_cell(fields.at("memory_bytes"), fields.at("memory_limit_bytes"), size_cell),
               usage_cell(fields.at("disk_bytes"), fields.at("disk_limit_bytes"), size_cell),
               usage_cell(fields.at("pids"), fields.at("pids_limit"), whole)});
  }
  return table.render();
}

}  // namespace ranchshim::shim
