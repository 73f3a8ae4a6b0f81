#include "tenants/profiles/signatures.h"

#include <algorithm>
#include <array>

#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

// Enough to get past what the other components say while one of them dies.
constexpr std::size_t final_lines = 200;
constexpr std::size_t lead_up_lines = 50;
constexpr std::size_t longest_line = 600;

struct Signature {
  std::string_view problem;
  std::array<std::string_view, 4> phrases;  // any one of them, in lower case
  std::string_view remedy;
};

constexpr auto signatures = std::to_array<Signature>({
    {"lost lease",
     {"leaderelection lost", "leader election lost", "failed to renew lease"},
     "etcd stalled for longer than a leader's lease: give it a faster disk or more CPU, lower gate.slots, "
     "and "
     "keep kubernetes.leader_election at \"relaxed\""},
    {"port in use",
     {"address already in use"},
     "two programs in this tenant want one port, as no other tenant can take it: look for a second server, "
     "or "
     "a hostNetwork pod"},
    {"inotify limit",
     {"inotify_init", "inotify_add_watch", "fsnotify watcher: too many open files"},
     "the node's inotify instances or watches are used up: raise fs.inotify.max_user_instances and "
     "max_user_watches; ranchshim doctor says by how much"},
    {"conntrack",
     {"nf_conntrack_max: ", "nf_conntrack/parameters/hashsize: "},
     "kube-proxy may not change the node's conntrack table: pass it conntrack-max-per-core=0, and load "
     "nf_conntrack on the node"},
    {"unsupported cgroup version",
     {"mountpoint for cpu not found", "failed to find memory cgroup", "not run on a host using cgroup v1",
      "/sys/fs/cgroup/memory.usage_in_bytes: no such file"},
     "Kubernetes before 1.20 needs cgroup v1, and from 1.35 it refuses v1: change the node's cgroup mode or "
     "the version"},
    {"expired certificate",
     {"certificate has expired"},
     "see which with ranchshim certs, and check the node's clock; a restart renews all but a CA"},
    {"not an etcd member",
     {"not a member of the etcd cluster"},
     "etcd knows this server by another address: set network.address to that one, or start once with "
     "--cluster-reset"},
    {"reset-flag",
     {"reset-flag"},
     "a cluster reset was cut short: delete server/db/reset-flag in the data directory, and start again"},
    {"missing iptables table",
     {"table does not exist", "can't initialize iptables table"},
     "load the modules on the node: modprobe -a iptable_filter iptable_nat iptable_mangle"},
});

bool contains(std::string_view text, std::string_view part) {
  return !part.empty() && text.find(part) != std::string_view::npos;
}

// As klog, logrus, zap, the Go runtime and cobra each mark it.
bool is_fatal(std::string_view line) {
  const bool from_klog =
      line.size() > 5 && line[0] == 'F' && line[5] == ' ' && sys::parse_number<unsigned>(line.substr(1, 4));
  return from_klog || line.starts_with("FATA[") || line.starts_with("panic: ") ||
         line.starts_with("fatal error: ") || contains(line, "level=fatal") ||
         contains(line, R"("level":"fatal")") || contains(line, R"("command failed")");
}

LogVerdict verdict_on(std::string_view line) {
  LogVerdict verdict{std::string(line.substr(0, longest_line)), is_fatal(line), {}, {}};
  const std::string lower = sys::lower_case(line);
  const auto* const match =
      std::find_if(signatures.begin(), signatures.end(), [&](const Signature& signature) {
        return std::any_of(signature.phrases.begin(), signature.phrases.end(),
                           [&](std::string_view phrase) { return contains(lower, phrase); });
      });
  if (match != signatures.end()) {
    verdict.problem = match->problem;
    verdict.remedy = match->remedy;
  }
  return verdict;
}

std::optional<LogVerdict> last_recognised(std::span<const std::string_view> lines, std::size_t reach) {
  for (std::size_t age = 0; age < std::min(reach, lines.size()); ++age) {
    if (LogVerdict verdict = verdict_on(lines[lines.size() - 1 - age]); !verdict.problem.empty()) {
      return verdict;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<LogVerdict> judge_log(std::string_view log) {
  const std::vector<std::string_view> lines = sys::split(log, "\r\n");
  const auto fatal = std::find_if(lines.rbegin(), lines.rend(), is_fatal);
  if (fatal == lines.rend()) {
    return last_recognised(lines, final_lines);
  }
  LogVerdict verdict = verdict_on(*fatal);
  // A fatal line may only be a consequence: on cgroup v2, kubelet 1.18 dies of an empty cache.
  if (const auto cause = last_recognised({lines.begin(), fatal.base()}, lead_up_lines);
      cause && verdict.problem.empty()) {
    return LogVerdict{verdict.line + "; and before that: " + cause->line, true, cause->problem,
                      cause->remedy};
  }
  return verdict;
}

}  // namespace ranchshim::tenants
