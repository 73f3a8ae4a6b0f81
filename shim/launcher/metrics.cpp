#include "shim/launcher/metrics.h"

#include <fmt/format.h>

namespace ranchshim::shim {
namespace {

// No label needs escaping: a tenant's name is a DNS label, and the other values are ours.
class Exposition {
 public:
  explicit Exposition(std::string_view tenant) : tenant_(tenant) {}

  // Opens a family. The name says whether it is a counter.
  Exposition& family(std::string_view name, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP ranchshim_{0} {1}\n# TYPE ranchshim_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }

  template <typename Number>
  void sample(Number value, std::string_view labels = {}) {
    text_ += fmt::format("ranchshim_{}{{tenant=\"{}\"{}{}}} {}\n", name_, tenant_, labels.empty() ? "" : ",",
                         labels, value);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string_view tenant_;
  std::string_view name_;
  std::string text_;
};

double seconds(Seconds time) {
  return time.count();
}

void add_state(Exposition& page, tenants::State present, std::optional<std::time_t> last_backup) {
  if (last_backup) {
    page.family("last_backup_timestamp_seconds", "When the last backup that succeeded began.")
        .sample(*last_backup);
  }
  page.family("state", "1 for the state that the tenant is in.");
  for (int index = 0; index <= static_cast<int>(tenants::State::stopped); ++index) {
    const auto state = static_cast<tenants::State>(index);
    page.sample(state == present ? 1 : 0, fmt::format("state=\"{}\"", to_string(state)));
  }
}

void add_lifecycle(Exposition& page, const Metrics& metrics) {
  page.family("crash_loop", "1 while the tenant keeps ending soon after it starts.")
      .sample(metrics.in_crash_loop ? 1 : 0);
  page.family("restarts_total", "Restarts by this launcher, by the cause of the exit before each.");
  for (int index = 0; index <= static_cast<int>(tenants::Cause::stopped); ++index) {
    const auto found = metrics.restarts.find(static_cast<tenants::Cause>(index));
    page.sample(found == metrics.restarts.end() ? 0 : found->second,
                fmt::format("cause=\"{}\"", to_string(static_cast<tenants::Cause>(index))));
  }
  page.family("back_outs_total", "Starts given up because memory thrashed beside ready tenants.")
      .sample(metrics.back_outs);
  page.family("queued_seconds", "Time that the latest start has waited at the gate.")
      .sample(seconds(metrics.time_queued));
  if (metrics.time_to_ready) {
    page.family("time_to_ready_seconds", "Time from admission to readiness.")
        .sample(seconds(*metrics.time_to_ready));
  }
}

void add_usage(Exposition& page, const cgroups::Usage& usage) {
  page.family("cpu_seconds_total", "CPU time used.").sample(seconds(usage.cpu_time));
  page.family("cpu_throttled_seconds_total", "Time held back by the CPU limit.")
      .sample(seconds(usage.throttled_time));
  page.family("cpu_periods_total", "Periods of the CPU limit.").sample(usage.periods);
  page.family("cpu_throttled_periods_total", "Periods in which the CPU limit was reached.")
      .sample(usage.throttled_periods);
  page.family("memory_bytes", "Memory in use, page cache included.").sample(usage.memory.count);
  page.family("oom_kills_total", "Processes in the tenant that the OOM killer ended.")
      .sample(usage.oom_kills);
  page.family("pids", "Processes and threads.").sample(usage.pids);
  page.family("pids_limit_hits_total", "Forks refused at the pids limit.").sample(usage.pids_limit_hits);
  if (const auto& pressure = usage.pressure) {
    page.family("pressure_seconds_total",
                "Time for which some, or all, of the tenant's tasks waited for a resource.");
    for (const auto& [resource, stall] :
         {std::pair("cpu", pressure->cpu), {"memory", pressure->memory}, {"io", pressure->io}}) {
      page.sample(seconds(stall.some), fmt::format(R"(resource="{}",kind="some")", resource));
      page.sample(seconds(stall.full), fmt::format(R"(resource="{}",kind="full")", resource));
    }
  }
}

void add_limits(Exposition& page, const cgroups::Limits& limits) {
  if (limits.memory) {
    page.family("memory_limit_bytes", "The memory limit.").sample(limits.memory->count);
  }
  if (limits.cpu) {
    page.family("cpu_limit_cores", "The CPU limit.").sample(static_cast<double>(limits.cpu->count) / 1000);
  }
  const cgroups::IoLimits io = limits.io_max.value_or(cgroups::IoLimits{});
  for (const auto& [name, limit] : {std::pair("io_read_limit_bytes_per_second", io.read_bytes),
                                    {"io_write_limit_bytes_per_second", io.write_bytes},
                                    {"io_read_limit_operations_per_second", io.read_operations},
                                    {"io_write_limit_operations_per_second", io.write_operations}}) {
    if (limit) {
      page.family(name, "A limit on the disk of the data directory.").sample(*limit);
    }
  }
  if (limits.pids) {
    page.family("pids_limit", "The limit on processes and threads.").sample(*limits.pids);
  }
}

}  // namespace

void Consumption::add(const cgroups::Usage& more_usage, const netns::Traffic& more_traffic) {
  usage.cpu_time += more_usage.cpu_time;
  usage.throttled_time += more_usage.throttled_time;
  usage.periods += more_usage.periods;
  usage.throttled_periods += more_usage.throttled_periods;
  usage.oom_kills += more_usage.oom_kills;
  usage.pids_limit_hits += more_usage.pids_limit_hits;
  usage.memory = more_usage.memory;
  usage.pids = more_usage.pids;
  if (more_usage.pressure) {
    cgroups::Pressure& sum = usage.pressure ? *usage.pressure : usage.pressure.emplace();
    for (const auto resource :
         {&cgroups::Pressure::cpu, &cgroups::Pressure::memory, &cgroups::Pressure::io}) {
      (sum.*resource).some += ((*more_usage.pressure).*resource).some;
      (sum.*resource).full += ((*more_usage.pressure).*resource).full;
    }
  }
  traffic.over_connection_limit += more_traffic.over_connection_limit;
  traffic.bytes_in += more_traffic.bytes_in;
  traffic.bytes_out += more_traffic.bytes_out;
}

std::string render_at_rest(const std::string& tenant, tenants::State state,
                           std::optional<std::time_t> last_backup) {
  Exposition page(tenant);
  add_state(page, state, last_backup);
  return page.text();
}

std::string render(const Metrics& metrics) {
  Exposition page(metrics.tenant);
  add_state(page, metrics.state, metrics.last_backup);
  add_lifecycle(page, metrics);
  add_usage(page, metrics.consumption.usage);
  page.family("memory_working_set_bytes", "Memory that cannot be reclaimed without harm.")
      .sample(metrics.working_set.count);
  add_limits(page, metrics.limits);
  if (metrics.disk) {
    page.family("disk_bytes", "Disk space in use under the quota.").sample(metrics.disk->used.count);
    page.family("disk_limit_bytes", "The disk quota.").sample(metrics.disk->limit.count);
  }
  if (metrics.max_connections) {
    page.family("connections_limit", "The limit on connections that the tenant has opened.")
        .sample(*metrics.max_connections);
    page.family("connections_limit_drops_total", "Packets dropped at that limit.")
        .sample(metrics.consumption.traffic.over_connection_limit);
  }
  if (metrics.certificate_expiry) {
    page.family("certificate_expiry_timestamp_seconds",
                "When the first of the tenant's certificates expires.")
        .sample(*metrics.certificate_expiry);
  }
  page.family("network_receive_bytes_total", "Bytes to the tenant.")
      .sample(metrics.consumption.traffic.bytes_in);
  page.family("network_transmit_bytes_total", "Bytes from the tenant.")
      .sample(metrics.consumption.traffic.bytes_out);
  return page.text();
}

}  // namespace ranchshim::shim
