// Checks of privileges, kernel features and modules.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "shim/doctor/checks/checks.h"
#include "shim/doctor/kernel/modules.h"
#include "shim/runtime/privilege.h"
#include "sys/files.h"

namespace ranchshim::shim::doctor {
namespace {

using Names = std::vector<std::string_view>;

Names those(std::span<const Module> modules, Presence presence) {
  Names names;
  for (const Module& module : modules) {
    if (presence_of(module) == presence) {
      names.push_back(module.name);
    }
  }
  return names;
}

std::string load_remedy(const Names& names) {
  return fmt::format("on the node, run `modprobe -a {}`, and list them in /etc/modules-load.d/ranchshim.conf",
                     fmt::join(names, " "));
}

// On the node itself nothing says which image will come, so one that cannot load modules is expected.
bool needs_modules_loaded(const Subject& subject) {
  return std::ranges::any_of(subject.dry_runs, [&](const tenants::DryRun& tenant) {
    const tenants::LegacyImage image = needs_of(tenant).legacy_image;
    return image == tenants::LegacyImage::not_rancher ? subject.occasion == Occasion::node
                                                      : image != tenants::LegacyImage::no;
  });
}

Verdict judge_modules(std::span<const Module> modules, Level if_missing, std::string_view user,
                      bool must_be_loaded = false) {
  if (const Names missing = those(modules, Presence::missing); !missing.empty()) {
    return {
        if_missing, fmt::format("the kernel lacks {}, needed by {}", fmt::join(missing, ", "), user),
        "install the kernel's extra modules (linux-modules-extra, kernel-modules-extra), or boot a kernel "
        "that has them"};
  }
  Names unloaded = those(modules, Presence::loadable);
  std::ranges::copy(those(modules, Presence::unknown), std::back_inserter(unloaded));
  if (must_be_loaded && !unloaded.empty()) {
    return warn(fmt::format("the node has not loaded {}, and {} cannot load modules",
                            fmt::join(unloaded, ", "), tenants::legacy_images),
                load_remedy(unloaded));
  }
  if (const Names unknown = those(modules, Presence::unknown); !unknown.empty()) {
    return not_checked(fmt::format("{}: not loaded, and the node's /lib/modules cannot be seen from here",
                                   fmt::join(unknown, ", ")),
                       load_remedy(unknown));
  }
  return ok(fmt::format("the kernel has the modules needed by {}", user));
}

}  // namespace

Verdict check_privileges(const Subject& /*subject*/) {
  try {
    require_privilege();
  } catch (const sys::Error& error) {
    return fail(error.what(), error.hint());
  }
  return ok("root, with the capabilities that a launcher needs");
}

Verdict check_namespaces(const Subject& subject) {
  Names kinds{"cgroup", "ipc", "mnt", "net", "pid", "uts"};
  if (std::ranges::any_of(subject.dry_runs, has_user_namespace)) {
    if (::mount_setattr(-1, "", 0, nullptr, 0) < 0 && errno == ENOSYS) {
      return fail("the kernel has no idmapped mounts",
                  "use Linux 5.12 or later, or turn security.user_namespace off");
    }
    kinds.emplace_back("user");
  }
  for (const std::string_view kind : kinds) {
    if (!sys::stat_path(sys::Path("/proc/self/ns") / kind)) {
      return fail(fmt::format("the kernel has no {} namespaces", kind),
                  "boot Linux 4.18 or later, built with every kind of namespace");
    }
    // A tenant's pods take namespaces too.
    const std::uint64_t needed = subject.tenants * subject.largest(&tenants::Allowance::namespaces);
    const std::string setting = fmt::format("user.max_{}_namespaces", kind);
    if (const auto limit = read_sysctl(setting); limit && *limit < needed) {
      return {*limit < subject.tenants ? Level::fail : Level::warn,
              fmt::format("{} is {}; allow {} for {}", setting, *limit, needed, subject.headcount()),
              sysctl_remedy(setting, std::to_string(needed))};
    }
  }
  return ok("the kernel has every kind of namespace, and allows enough of each");
}

Verdict check_kmsg(const Subject& subject) {
  // A user namespace has a /dev of its own.
  if (std::ranges::none_of(subject.dry_runs, [](const tenants::DryRun& tenant) {
        return runs_kubelet(tenant) && !has_user_namespace(tenant);
      })) {
    return ok("no tenant's kubelet needs the node's /dev/kmsg");
  }
  const sys::Fd device(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  const int code = errno;
  if (device) {
    return ok("/dev/kmsg can be opened");
  }
  if (code != ENOENT && ::geteuid() != 0) {
    return needs_root();
  }
  return fail(fmt::format("cannot open /dev/kmsg, without which kubelet exits: {}", std::strerror(code)),
              code == ENOENT ? "run the container privileged, or run `mknod /dev/kmsg c 1 11`"
                             : "run the container privileged; under systemd, turn ProtectKernelLogs off");
}

Verdict check_network_modules(const Subject& subject) {
  std::vector<Module> modules({{"veth", "veth_xmit"},
                               nftables_module,
                               {"nf_conntrack", "nf_conntrack_in"},
                               {"nf_nat", "nf_nat_setup_info"},
                               {"nft_ct", "nft_ct_get_init"},
                               {"nft_fib_ipv4", "nft_fib4_eval"},
                               {"nft_nat", "nft_nat_init"},
                               {"nft_masq", "nft_masq_init"}});
  if (std::ranges::any_of(subject.dry_runs, [](const tenants::DryRun& tenant) {
        return tenant.config.network.max_connections.has_value();
      })) {
    modules.push_back({"nft_connlimit", "nft_connlimit_eval"});
  }
  return judge_modules(modules, Level::fail, "a tenant's network");
}

Verdict check_kubernetes_modules(const Subject& subject) {
  if (std::ranges::none_of(subject.dry_runs, runs_kubelet)) {
    return ok("no tenant runs a kubelet");
  }
  Verdict verdict = judge_modules(tenants::pod_modules, Level::warn, "containerd and flannel",
                                  needs_modules_loaded(subject));
  if (verdict.level == Level::ok && presence_of(tenants::bridge_filter_module) == Presence::loadable) {
    return warn("br_netfilter is not loaded: pods will not reach services",
                load_remedy({tenants::bridge_filter_module.name}));
  }
  return verdict;
}

Verdict check_legacy_iptables(const Subject& subject) {
  if (std::ranges::none_of(subject.dry_runs, runs_kubelet)) {
    return ok("no tenant runs a kubelet");
  }
  const bool has_no_other = std::ranges::any_of(subject.dry_runs, has_only_legacy_iptables);
  return judge_modules(tenants::legacy_iptables_modules, has_no_other ? Level::fail : Level::warn,
                       "images with only legacy iptables", needs_modules_loaded(subject));
}

}  // namespace ranchshim::shim::doctor
