#include "shim/sandbox/seccomp.h"

#include <linux/rtc.h>
#include <seccomp.h>
#include <sys/ioctl.h>

#include <array>
#include <memory>

#include "sys/error.h"

namespace ranchshim::shim {
namespace {

constexpr auto denied_calls = std::to_array<int>({
    SCMP_SYS(kexec_load),
    SCMP_SYS(kexec_file_load),
    SCMP_SYS(delete_module),
    SCMP_SYS(swapon),
    SCMP_SYS(swapoff),
    SCMP_SYS(settimeofday),
    SCMP_SYS(stime),
    SCMP_SYS(clock_settime),
    SCMP_SYS(clock_settime64),
    // These can step the clock too. A filter cannot tell that from a query, as it cannot follow a pointer.
    SCMP_SYS(adjtimex),
    SCMP_SYS(clock_adjtime),
    SCMP_SYS(clock_adjtime64),
});

// TIOCLINUX can paste into a virtual console.
constexpr auto denied_ioctls = std::to_array<scmp_datum_t>({TIOCSTI, TIOCLINUX, RTC_SET_TIME});

struct SecondAbi {
  std::uint32_t native;
  std::uint32_t other;
};

// A call through an ABI that the filter does not know kills the caller.
constexpr auto second_abis = std::to_array<SecondAbi>({
    {SCMP_ARCH_X86_64, SCMP_ARCH_X86},
    {SCMP_ARCH_X86_64, SCMP_ARCH_X32},
    {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM},
    {SCMP_ARCH_S390X, SCMP_ARCH_S390},
    {SCMP_ARCH_PPC64, SCMP_ARCH_PPC},
});

void require(int result, std::string_view action) {
  if (result < 0) {
    throw sys::Error::system(-result, fmt::format("{} the seccomp filter", action),
                             "use a kernel with CONFIG_SECCOMP_FILTER, or set security.seccomp = false")
        .about("security.seccomp");
  }
}

}  // namespace

void deny_host_wide_calls() {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> filter(::seccomp_init(SCMP_ACT_ALLOW),
                                                                ::seccomp_release);
  require(filter ? 0 : -ENOMEM, "build");
  // no_new_privs would turn setuid off in every pod.
  require(::seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_NNP, 0), "build");
  require(::seccomp_attr_set(filter.get(), SCMP_FLTATR_API_SYSRAWRC, 1), "build");
  // Before Linux 5.16 any filter also slowed its processes with speculation barriers, unless it opted out.
  // A kernel that cannot opt out loses nothing else.
  ::seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  for (const SecondAbi& abi : second_abis) {
    if (abi.native == ::seccomp_arch_native()) {
      require(::seccomp_arch_add(filter.get(), abi.other), "add an ABI to");
    }
  }
  for (const int call : denied_calls) {
    require(::seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EPERM), call, 0, nullptr), "add a rule to");
  }
  for (const scmp_datum_t request : denied_ioctls) {
    // The kernel ignores the upper half of the request, so the filter must too.
    const scmp_arg_cmp is_request{1, SCMP_CMP_MASKED_EQ, 0xffffffff, request};
    require(::seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1, &is_request),
            "add a rule to");
  }
  require(::seccomp_load(filter.get()), "load");
}

}  // namespace ranchshim::shim
