// Checks of what all tenants share, against an allowance for each. docs/doctor.md lists the allowances.
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "cgroups/home.h"
#include "shim/doctor/checks/checks.h"
#include "tenants/spec/memory_need.h"

namespace ranchshim::shim::doctor {
namespace {

using tenants::Allowance;

// For everything that is not a tenant.
constexpr Allowance node_allowance{.inotify_instances = 64,
                                   .inotify_watches = 4096,
                                   .connections = 16384,
                                   .neighbours = 256,
                                   .tasks = 1024,
                                   .open_files = 8192,
                                   .keys = 200,
                                   .key_bytes = 20000};

template <typename Share>
std::uint64_t total(const Subject& subject, const Share& share_of) {
  constexpr std::uint64_t beyond_any_machine = std::uint64_t{1} << 30U;
  std::uint64_t sum = 0;
  for (const tenants::DryRun& tenant : subject.dry_runs) {
    sum += std::min(share_of(tenant), beyond_any_machine);
  }
  return subject.scaled(sum);
}

std::uint64_t need(const Subject& subject, std::uint64_t Allowance::*share, std::uint64_t in_use = 0) {
  return std::max(node_allowance.*share, in_use) +
         total(subject, [&](const tenants::DryRun& tenant) { return needs_of(tenant).allowance.*share; });
}

Verdict judge(const Subject& subject, std::string_view what, std::uint64_t limit, std::uint64_t needed,
              std::string remedy) {
  if (limit < needed) {
    return warn(fmt::format("{} is {}; allow {} for {}", what, limit, needed, subject.headcount()),
                std::move(remedy));
  }
  return ok(fmt::format("{} is {}, enough for {} ({})", what, limit, subject.headcount(), needed));
}

Verdict judge_sysctl(const Subject& subject, std::string_view name, std::uint64_t needed) {
  const auto limit = read_sysctl(name);
  if (!limit) {
    return subject.host.on_host_network ? not_checked(fmt::format("this kernel has no {}", name), {})
                                        : hidden_by_container(name);
  }
  return judge(subject, name, *limit, needed, sysctl_remedy(name, std::to_string(std::bit_ceil(needed))));
}

}  // namespace

Verdict check_inotify_free(const Subject& subject) {
  if (std::ranges::none_of(subject.dry_runs, [](const tenants::DryRun& tenant) {
        return is_kubernetes(tenant) && !has_user_namespace(tenant);
      })) {
    return ok("no tenant runs Kubernetes as the node's root");
  }
  const sys::Fd instance(::inotify_init1(IN_CLOEXEC));
  if (!instance && errno == EMFILE) {
    constexpr std::string_view setting = "fs.inotify.max_user_instances";
    const std::uint64_t limit = read_sysctl(setting).value_or(0);
    return fail(
        fmt::format("all {} inotify instances of uid {} are in use: Kubernetes would exit at its start",
                    limit, ::geteuid()),
        sysctl_remedy(setting, std::to_string(std::max<std::uint64_t>(limit * 2, 512))));
  }
  sys::check(instance.get(), "create an inotify instance");
  return ok("an inotify instance is free");
}

Verdict check_inotify_instances(const Subject& subject) {
  return judge_sysctl(subject, "fs.inotify.max_user_instances", need(subject, &Allowance::inotify_instances));
}

Verdict check_inotify_watches(const Subject& subject) {
  return judge_sysctl(subject, "fs.inotify.max_user_watches", need(subject, &Allowance::inotify_watches));
}

Verdict check_conntrack(const Subject& subject) {
  constexpr std::string_view setting = "net.netfilter.nf_conntrack_max";
  const auto in_use = read_sysctl("net.netfilter.nf_conntrack_count");
  if (!in_use) {
    return not_checked("nf_conntrack is not loaded yet",
                       "on the node, run `modprobe nf_conntrack`, and ask again");
  }
  const std::uint64_t of_tenants = total(subject, [](const tenants::DryRun& tenant) -> std::uint64_t {
    const auto& limit = tenant.config.network.max_connections;
    return limit ? *limit : needs_of(tenant).allowance.connections;
  });
  return judge_sysctl(subject, setting, std::max(node_allowance.connections, *in_use) + of_tenants);
}

Verdict check_neighbours(const Subject& subject) {
  // One table serves every network namespace, and only the first shows its size.
  return judge_sysctl(subject, "net.ipv4.neigh.default.gc_thresh3", need(subject, &Allowance::neighbours));
}

Verdict check_pids(const Subject& subject) {
  const std::uint64_t of_tenants = total(subject, [](const tenants::DryRun& tenant) {
    return std::min(needs_of(tenant).allowance.tasks,
                    tenant.config.resources.pids.value_or(needs_of(tenant).allowance.tasks));
  });
  Verdict verdict =
      worst_of({judge_sysctl(subject, "kernel.pid_max", node_allowance.tasks + of_tenants),
                judge_sysctl(subject, "kernel.threads-max", node_allowance.tasks + of_tenants)});
  if (const auto limit = cgroups::Home::find(subject.host.mounts).pids_above()) {
    return worst_of({verdict, judge(subject, "the pids limit over the launcher", *limit, of_tenants,
                                    "raise it: TasksMax= under systemd, podPidsLimit in the node's kubelet, "
                                    "--pids-limit for Docker and Podman")});
  }
  return verdict;
}

Verdict check_open_files(const Subject& subject) {
  rlimit limit{};
  sys::check(::getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  const std::uint64_t each = subject.largest(&Allowance::open_files);
  return worst_of(
      {judge_sysctl(subject, "fs.file-max", need(subject, &Allowance::open_files)),
       judge(subject, "the hard limit on a process's open files", limit.rlim_max, each,
             "raise it: LimitNOFILE=1048576 under systemd, --ulimit nofile=1048576 for Docker and "
             "Podman, `ulimit -n 1048576` in a shell")});
}

Verdict check_keys(const Subject& subject) {
  // runc makes a keyring for each container. A tenant's kubelet cannot raise these, as it would elsewhere.
  if (!read_sysctl("kernel.keys.root_maxkeys")) {
    return ok("this kernel has no keyrings to run out of");
  }
  const Verdict for_root =
      worst_of({judge_sysctl(subject, "kernel.keys.root_maxkeys", need(subject, &Allowance::keys)),
                judge_sysctl(subject, "kernel.keys.root_maxbytes", need(subject, &Allowance::key_bytes))});
  if (std::ranges::none_of(subject.dry_runs, [](const tenants::DryRun& tenant) {
        return is_kubernetes(tenant) && has_user_namespace(tenant);
      })) {
    return for_root;
  }
  // Such a tenant's root is an ordinary user, with a quota of its own.
  return worst_of({judge_sysctl(subject, "kernel.keys.maxkeys", subject.largest(&Allowance::keys)),
                   judge_sysctl(subject, "kernel.keys.maxbytes", subject.largest(&Allowance::key_bytes)),
                   for_root});
}

Verdict check_memory(const Subject& subject) {
  struct sysinfo machine {};
  sys::check(::sysinfo(&machine), "ask for the size of memory");
  const std::uint64_t installed = std::uint64_t{machine.totalram} * machine.mem_unit;
  const auto ceiling = cgroups::Home::find(subject.host.mounts).ceiling({}).memory;
  const bool limited = ceiling && ceiling->count < installed;
  const std::uint64_t there = (limited ? ceiling->count : installed) >> 20U;
  const std::uint64_t needed = total(subject, [](const tenants::DryRun& tenant) {
    const cgroups::Limits& limits = tenant.config.resources;
    const sys::Bytes usual = tenants::memory_need(tenant.config, tenant.reservation, std::nullopt).bytes;
    return limits.memory_reserved.value_or(limits.memory.value_or(usual)).count >> 20U;
  });
  const std::string message =
      fmt::format("{} {} MiB; {} MiB for {}", limited ? "the limit over the launcher is" : "the node has",
                  there, needed, subject.headcount());
  if (there < needed) {
    return warn(message + " is more than that",
                fmt::format("run fewer tenants here, lower their resources.memory_reserved, or {}",
                            limited ? "raise that limit" : "add memory"));
  }
  return ok(message + " fits");
}

}  // namespace ranchshim::shim::doctor
