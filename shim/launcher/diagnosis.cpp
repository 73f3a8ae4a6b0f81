#include "shim/launcher/diagnosis.h"

#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

constexpr int killed = 128 + SIGKILL;

// The kill may have hit a child, such as Rancher's k3s, whose parent then gave up with a status of its own.
std::optional<Reason> blame_memory(const Evidence& evidence) {
  const int status = evidence.status.number();
  if ((status == 0 && !evidence.runs_until_stopped) ||
      evidence.usage.oom_kills <= evidence.survived_oom_kills) {
    return std::nullopt;
  }
  const auto& limit = evidence.limits.memory;
  switch (evidence.usage.oom_scope) {
    case cgroups::OomScope::tenant:
      return Reason{
          tenants::Cause::oom,
          fmt::format("OOM kill at the tenant's memory limit{}", limit ? " of " + to_string(*limit) : ""),
          "raise resources.memory; where that is not set, the limit of the container", "resources.memory"};
    case cgroups::OomScope::above:
      return Reason{tenants::Cause::oom, "OOM kill at a memory limit above the launcher",
                    "raise the memory limit of the pod, container or unit"};
    case cgroups::OomScope::node:
      // v1 gives no notice of such a kill, so its age is unknown, and the status must bear it out.
      if (status == killed) {
        return Reason{tenants::Cause::oom, "OOM kill: the node ran out of memory",
                      "give every tenant a resources.memory, and the node room for their sum",
                      "resources.memory"};
      }
      return std::nullopt;
    default:
      // One of the tenant's own pods met its limit, which Kubernetes takes in its stride.
      return std::nullopt;
  }
}

Reason plain_reason(sys::ExitStatus status) {
  if (status.number() == killed) {
    return {tenants::Cause::signal, "killed by SIGKILL from another process, not by the OOM killer"};
  }
  if (status.signal == SIGPIPE) {
    return {tenants::Cause::signal, "killed by SIGPIPE", "most likely, whatever reads its output has gone"};
  }
  if (status.signal != 0) {
    return {tenants::Cause::signal, fmt::format("killed by {}", sys::signal_name(status.signal))};
  }
  return {tenants::Cause::exited, fmt::format("exited with status {}", status.code)};
}

void add_finding(Reason& reason, std::string_view finding, std::string_view remedy,
                 std::string_view key = {}) {
  reason.detail += fmt::format("; {}", finding);
  if (!remedy.empty() && reason.cause != tenants::Cause::oom) {
    reason.remedy = remedy;
    reason.key = key;
  }
}

// A stall explains a lost lease and a failed check. It does not explain a port in use.
void add_causes(const Evidence& evidence, bool was_given_up, Reason& reason) {
  const tenants::SourcedVerdict* found = most_telling(evidence.logs);
  if (found != nullptr && found->verdict.weight == tenants::LogWeight::error && !was_given_up) {
    found = nullptr;
  }
  if (found != nullptr) {
    add_finding(reason, quote(*found), found->verdict.remedy);
  }
  bool needs_remedy =
      found == nullptr || found->verdict.problem.empty() || found->verdict.problem == tenants::lost_lease;
  for (const Bottleneck& bottleneck : evidence.bottlenecks) {
    add_finding(reason, bottleneck.detail, std::exchange(needs_remedy, false) ? bottleneck.remedy : "",
                bottleneck.key);
  }
}

}  // namespace

std::string quote(const tenants::SourcedVerdict& found) {
  const std::string& problem = found.verdict.problem;
  return fmt::format("{}{}{} says: {}", problem, problem.empty() ? "" : ": ", found.source,
                     found.verdict.line);
}

tenants::Exit diagnose(const Evidence& evidence) {
  Reason reason =
      evidence.reason ? *evidence.reason : blame_memory(evidence).value_or(plain_reason(evidence.status));
  int status = evidence.status.number();
  const bool was_given_up =
      reason.cause == tenants::Cause::unhealthy || reason.cause == tenants::Cause::start_timeout;
  // However politely it then left, whoever started us must see a failure; to systemd, 143 is none.
  if (was_given_up && (status == 0 || status == 128 + SIGTERM)) {
    status = tenants::exit_status::given_up;
  }
  if (evidence.reason && evidence.killed_after && status == killed) {
    add_finding(reason, fmt::format("killed after {}", sys::to_string(*evidence.killed_after)), {});
  }
  if (evidence.any_stop_is_clean && reason.cause == tenants::Cause::stopped && !evidence.killed_after) {
    status = tenants::exit_status::success;
  }
  const bool was_unasked = evidence.runs_until_stopped && !evidence.reason;
  if (was_unasked && status == 0 && reason.cause == tenants::Cause::exited) {
    reason.detail += ", though nobody had asked it to stop";
  }
  if ((status != 0 || was_unasked) && reason.cause != tenants::Cause::stopped) {
    if (const std::uint64_t hits = evidence.usage.pids_limit_hits; hits > 0) {
      add_finding(
          reason,
          fmt::format("its pids limit of {} refused {} forks", evidence.limits.pids.value_or(0), hits),
          "raise resources.pids", "resources.pids");
    }
    if (was_given_up && evidence.usage.oom_kills > 0) {
      add_finding(reason,
                  fmt::format("the OOM killer had ended {} of its processes", evidence.usage.oom_kills), {});
    }
    add_causes(evidence, was_given_up, reason);
  }
  tenants::Exit exit =
      tenants::Exit::now(status, reason.cause, std::move(reason.detail), std::move(reason.remedy));
  exit.was_unasked = was_unasked;
  exit.key = std::move(reason.key);
  return exit;
}

}  // namespace ranchshim::shim
