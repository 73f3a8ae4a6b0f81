// Makes each call of the deny-list through one ABI, and prints its errno. Every argument is -1: a bad
// descriptor, a bad pointer or bad flags, so the kernel does nothing even where no filter is in the way.
//
// usage: denied-calls native|x86|x32
#include <linux/rtc.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <string_view>

namespace {

int error_of(std::uint32_t abi, long number, long second) {
#ifdef __x86_64__
  if (abi == SCMP_ARCH_X86) {
    asm volatile("int $0x80"
                 : "+a"(number)
                 : "b"(-1L), "c"(second), "d"(-1L), "S"(-1L), "D"(-1L)
                 : "memory", "r8", "r9", "r10", "r11");
    return -static_cast<int>(number);
  }
#else
  static_cast<void>(abi);
#endif
  return ::syscall(number, -1L, second, -1L, -1L, -1L) < 0 ? errno : 0;
}

void report(std::uint32_t abi, const char* label, const char* call, long second) {
  if (const int number = ::seccomp_syscall_resolve_name_arch(abi, call); number >= 0) {
    const int error = error_of(abi, number, second);
    std::printf("%s %s\n", label, error == 0 ? "success" : ::strerrorname_np(error));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    return 2;
  }
  const std::uint32_t abi =
      std::string_view(argv[1]) == "native" ? ::seccomp_arch_native() : ::seccomp_arch_resolve_name(argv[1]);
  for (const char* call :
       {"kexec_load", "kexec_file_load", "delete_module", "swapon", "swapoff", "settimeofday", "stime",
        "clock_settime", "clock_settime64", "adjtimex", "clock_adjtime", "clock_adjtime64"}) {
    report(abi, call, call, -1);
  }
  report(abi, "TIOCSTI", "ioctl", TIOCSTI);
  report(abi, "TIOCSTI-with-high-bits", "ioctl", TIOCSTI | (1L << 32));
  report(abi, "TIOCLINUX", "ioctl", TIOCLINUX);
  report(abi, "RTC_SET_TIME", "ioctl", RTC_SET_TIME);
  report(abi, "allowed", "ioctl", TIOCGWINSZ);
}
