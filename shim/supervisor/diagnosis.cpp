#include "shim/supervisor/diagnosis.h"

#include "shim/exit_status.h"
#include "tenants/profiles/signatures.h"

namespace ranchshim::shim {
namespace {

constexpr int killed = 128 + SIGKILL;

// The kill may have hit a child, such as Rancher's k3s, whose parent then gave up with a status of its own.
std::optional<Reason> blame_memory(const Evidence& evidence) {
  const int status = evidence.status.number();
  if (status == 0 || evidence.usage.oom_kills <= evidence.survived_oom_kills) {
    return std::nullopt;
  }
  const auto& limit = evidence.limits.memory;
  switch (evidence.usage.oom_scope) {
    case cgroups::OomScope::tenant:
      return Reason{
          Cause::oom,
          fmt::format("OOM kill at the tenant's memory limit{}", limit ? " of " + to_string(*limit) : ""),
          "raise resources.memory; where that is not set, the limit of the container"};
    case cgroups::OomScope::above:
      return Reason{Cause::oom, "OOM kill at a memory limit above the launcher",
                    "raise the memory limit of the pod, container or unit"};
    case cgroups::OomScope::node:
      // v1 gives no notice of such a kill, so its age is unknown, and the status must bear it out.
      if (status == killed) {
        return Reason{Cause::oom, "OOM kill: the node ran out of memory",
                      "give every tenant a resources.memory, and the node room for their sum"};
      }
      return std::nullopt;
    default:
      // One of the tenant's own pods met its limit, which Kubernetes takes in its stride.
      return std::nullopt;
  }
}

Reason plain_reason(sys::ExitStatus status) {
  if (status.number() == killed) {
    return {Cause::signal, "killed by SIGKILL from another process, not by the OOM killer"};
  }
  if (status.signal == SIGPIPE) {
    return {Cause::signal, "killed by SIGPIPE", "most likely, whatever reads its output has gone"};
  }
  if (status.signal != 0) {
    return {Cause::signal, fmt::format("killed by {}", sys::signal_name(status.signal))};
  }
  return {Cause::exited, fmt::format("exited with status {}", status.code)};
}

void add_finding(Reason& reason, std::string_view finding, std::string_view remedy) {
  reason.detail += fmt::format("; {}", finding);
  if (!remedy.empty() && reason.cause != Cause::oom) {
    reason.remedy = remedy;
  }
}

void consult_logs(const Evidence& evidence, Reason& reason) {
  std::optional<tenants::LogVerdict> best;
  sys::Path file;
  for (const tenants::LogExcerpt& excerpt : evidence.logs) {
    if (auto verdict = tenants::judge_log(excerpt.text);
        verdict && (!best || (verdict->is_fatal && !best->is_fatal))) {
      best = std::move(verdict);
      file = excerpt.file;
    }
  }
  if (best) {
    add_finding(
        reason,
        fmt::format("{}{}{} says: {}", best->problem, best->problem.empty() ? "" : ": ", file, best->line),
        best->remedy);
  }
}

}  // namespace

Exit diagnose(const Evidence& evidence) {
  Reason reason =
      evidence.reason ? *evidence.reason : blame_memory(evidence).value_or(plain_reason(evidence.status));
  int status = evidence.status.number();
  const bool was_given_up = reason.cause == Cause::unhealthy || reason.cause == Cause::start_timeout;
  // However politely it then left, whoever started us must see a failure; to systemd, 143 is none.
  if (was_given_up && (status == 0 || status == 128 + SIGTERM)) {
    status = exit_status::given_up;
  }
  if (evidence.reason && evidence.killed_after && status == killed) {
    add_finding(reason, fmt::format("killed after {}", sys::to_string(*evidence.killed_after)), {});
  }
  if (status != 0 && reason.cause != Cause::stopped) {
    if (const std::uint64_t hits = evidence.usage.pids_limit_hits; hits > 0) {
      add_finding(
          reason,
          fmt::format("its pids limit of {} refused {} forks", evidence.limits.pids.value_or(0), hits),
          "raise resources.pids");
    }
    if (was_given_up && evidence.usage.oom_kills > 0) {
      add_finding(reason,
                  fmt::format("the OOM killer had ended {} of its processes", evidence.usage.oom_kills), {});
    }
    consult_logs(evidence, reason);
  }
  return Exit::now(status, reason.cause, std::move(reason.detail), std::move(reason.remedy));
}

}  // namespace ranchshim::shim
