#include "tenants/distro/signatures.h"

#include <algorithm>
#include <array>

#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

// Enough to get past what the other components say while one of them dies. A stack trace counts as none.
constexpr std::uint64_t final_entries = 200;
constexpr std::uint64_t lead_up_entries = 50;
constexpr std::size_t longest_read_line = 16384;
constexpr std::size_t longest_line = 600;

// kubelet ends so for many reasons, so a known line before it says more.
constexpr std::string_view container_manager_failed = "kubelet cannot set up its cgroups";

struct Signature {
  std::string_view problem;
  std::array<std::string_view, 4> phrases;  // any one of them, in lower case; a * stands for anything
  std::string_view remedy;
};

constexpr auto signatures = std::to_array<Signature>({
    {lost_lease,
     {"leaderelection lost", "leader election lost", "failed to renew lease"},
     "etcd stalled for longer than a leader's lease: give it a faster disk, more CPU or more memory, lower "
     "gate.slots, and leave kubernetes.leader_election unset"},
    {"port in use",
     {"address already in use"},
     "two programs in this tenant want one port, as no other tenant can take it: look for a second server, "
     "or "
     "a hostNetwork pod"},
    {"inotify limit",
     {"inotify_init", "inotify_add_watch*no space left", "fsnotify watcher: too many open files"},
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
     "etcd knows this server by another address: set network.address to that one, or reset its membership as "
     "docs/adoption.md describes"},
    {"reset-flag",
     {"reset-flag"},
     "a cluster reset was cut short: start again, and if that fails too, delete server/db/reset-flag in the "
     "data directory"},
    {"no such interface",
     {"unable to find interface", "failed to find the interface", "unable to get the ip for interface"},
     "a tenant has only eth0: take flannel-iface out of its settings"},
    {"no overlay for containerd",
     {"snapshotter cannot be enabled", "failed to mount overlay"},
     "put the data directory on ext4 or XFS, or set kubernetes.config.snapshotter = \"native\""},
    {"node password rejected",
     {"node password rejected", "node password validation failed"},
     "the cluster knows this node's name with another password: delete the secret NODE.node-password.k3s in "
     "kube-system"},
    {container_manager_failed,
     {"failed to start containermanager"},
     "check that kubelet's reservations fit the tenant's limits, and that ranchshim doctor finds every "
     "cgroup "
     "controller"},
    {"missing iptables table",
     {"table does not exist", "can't initialize iptables table"},
     "load the modules on the node: modprobe -a iptable_filter iptable_nat iptable_mangle"},
});

bool contains(std::string_view text, std::string_view part) {
  return !part.empty() && text.find(part) != std::string_view::npos;
}

bool has_phrase(std::string_view lower_line, std::string_view phrase) {
  const std::size_t star = phrase.find('*');
  return contains(lower_line, phrase.substr(0, star)) &&
         (star == std::string_view::npos || contains(lower_line, phrase.substr(star + 1)));
}

const Signature* signature_in(std::string_view line) {
  const std::string lower = sys::lower_case(line);
  const auto* const match = std::ranges::find_if(signatures, [&](const Signature& signature) {
    return std::ranges::any_of(signature.phrases,
                               [&](std::string_view phrase) { return has_phrase(lower, phrase); });
  });
  return match != signatures.end() ? match : nullptr;
}

bool is_from_klog(std::string_view line, char level) {
  return line.size() > 5 && line[0] == level && line[5] == ' ' &&
         sys::parse_number<unsigned>(line.substr(1, 4));
}

// As klog, logrus, Rancher, zap, the Go runtime and cobra each mark it. A recent k3s logs the death of a
// component as a request to shut down, and exits with 0.
bool is_fatal(std::string_view line) {
  return is_from_klog(line, 'F') || line.starts_with("FATA[") || line.starts_with("panic: ") ||
         line.starts_with("fatal error: ") || contains(line, "level=fatal") || contains(line, "[FATAL]") ||
         contains(line, R"("level":"fatal")") || contains(line, R"("command failed")") ||
         contains(line, "Shutdown request received: ");
}

bool is_echo(std::string_view line) {
  return contains(line, "[FATAL] k3s exited") || contains(line, "[FATAL] etcd exited");
}

bool is_error(std::string_view line) {
  return is_from_klog(line, 'E') || contains(line, "level=error") || contains(line, "[ERROR]") ||
         contains(line, "msg=\"Waiting ");
}

// An entry starts with its time, or with klog's level and date. A line of a stack trace does neither.
bool starts_entry(std::string_view line) {
  return line.starts_with("time=") || line.starts_with('{') ||
         (line.size() > 2 && std::isdigit(static_cast<unsigned char>(line[1])) != 0 &&
          std::isdigit(static_cast<unsigned char>(line[2])) != 0);
}

}  // namespace

void LogScanner::read(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t end = std::min(bytes.find_first_of("\r\n"), bytes.size());
    partial_line_ += bytes.substr(0, std::min(end, longest_read_line - partial_line_.size()));
    if (end == bytes.size()) {
      return;
    }
    read_line(partial_line_);
    partial_line_.clear();
    bytes.remove_prefix(end + 1);
  }
}

void LogScanner::read_line(std::string_view line) {
  entries_ += starts_entry(line) ? 1 : 0;
  const Signature* const signature = signature_in(line);
  const bool is_last_word = is_fatal(line);
  if (!is_last_word && signature == nullptr && !is_error(line)) {
    return;
  }
  LogVerdict verdict{(filter_ ? filter_(line) : std::string(line)).substr(0, longest_line)};
  if (signature != nullptr) {
    verdict.problem = signature->problem;
    verdict.remedy = signature->remedy;
  }
  if (is_echo(line)) {
    verdict.weight = LogWeight::echo;
    echo_ = {std::move(verdict), entries_};
  } else if (is_last_word) {
    keep_fatal(std::move(verdict));
  } else if (signature != nullptr) {
    verdict.weight = LogWeight::known;
    known_ = {std::move(verdict), entries_};
  } else {
    error_ = {std::move(verdict), entries_};
  }
}

void LogScanner::keep_fatal(LogVerdict verdict) {
  if (is_within(fatal_, final_entries)) {
    return;
  }
  verdict.weight = LogWeight::fatal;
  // A fatal line may only be a consequence: on cgroup v2, kubelet 1.18 dies of an empty cache.
  if ((verdict.problem.empty() || verdict.problem == container_manager_failed) &&
      is_within(known_, lead_up_entries)) {
    verdict = {verdict.line + "; and before that: " + known_->verdict.line, LogWeight::fatal,
               known_->verdict.problem, known_->verdict.remedy};
  }
  fatal_ = {std::move(verdict), entries_};
}

bool LogScanner::is_within(const std::optional<Kept>& kept, std::uint64_t entries) const {
  return kept && entries_ - kept->entry <= entries;
}

std::optional<LogVerdict> LogScanner::verdict() const {
  for (const std::optional<Kept>* kept : {&fatal_, &known_, &echo_, &error_}) {
    if (is_within(*kept, final_entries)) {
      return (*kept)->verdict;
    }
  }
  return std::nullopt;
}

std::optional<LogVerdict> judge_log(std::string_view log, LogScanner::Filter filter) {
  LogScanner scanner(std::move(filter));
  scanner.read(log);
  scanner.read("\n");
  return scanner.verdict();
}

const SourcedVerdict* most_telling(std::span<const SourcedVerdict> verdicts) {
  const auto found = std::ranges::max_element(verdicts, {}, [](const SourcedVerdict& each) {
    return std::pair(each.verdict.weight, !each.verdict.problem.empty());
  });
  return found != verdicts.end() ? &*found : nullptr;
}

}  // namespace ranchshim::tenants
