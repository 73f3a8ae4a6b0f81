#include "cgroups/delegation.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

#include "cgroups/control.h"

namespace ranchshim::cgroups {
namespace {

void allow_only_v1(const sys::Dir& cgroup, std::span<const CharacterDevice> devices) {
  cgroup.write("devices.deny", "a");
  for (const auto& [major, minor] : devices) {
    try {
      cgroup.write("devices.allow", fmt::format("c {}:{} rwm", major, minor ? std::to_string(*minor) : "*"));
    } catch (const sys::Error& error) {
      // We may not use that device ourselves.
      if (error.code() != EPERM) {
        throw;
      }
    }
  }
}

bpf_insn load_field(std::size_t offset) {
  return {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, static_cast<std::int16_t>(offset), 0};
}

bpf_insn skip_unless_equal(unsigned value, std::int16_t instructions) {
  return {BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, instructions, static_cast<std::int32_t>(value)};
}

void add_verdict(std::vector<bpf_insn>& program, bool allowed) {
  program.push_back({BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed ? 1 : 0});
  program.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0});
}

std::vector<bpf_insn> device_program(std::span<const CharacterDevice> devices) {
  constexpr std::int16_t verdict_size = 2;
  // The lower half of access_type is the kind of device.
  std::vector<bpf_insn> program{load_field(offsetof(bpf_cgroup_dev_ctx, access_type)),
                                {BPF_ALU64 | BPF_AND | BPF_K, BPF_REG_2, 0, 0, 0xffff},
                                {BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_2, 0, verdict_size, BPF_DEVCG_DEV_CHAR}};
  add_verdict(program, false);
  for (const auto& [major, minor] : devices) {
    program.push_back(load_field(offsetof(bpf_cgroup_dev_ctx, major)));
    program.push_back(skip_unless_equal(major, minor ? 2 + verdict_size : verdict_size));
    if (minor) {
      program.push_back(load_field(offsetof(bpf_cgroup_dev_ctx, minor)));
      program.push_back(skip_unless_equal(*minor, verdict_size));
    }
    add_verdict(program, true);
  }
  add_verdict(program, false);
  return program;
}

int call_bpf(bpf_cmd command, bpf_attr& request, const sys::Dir& cgroup) {
  const long result = ::syscall(SYS_bpf, command, &request, sizeof request);
  if (result < 0) {
    const int code = errno;
    throw sys::Error::system(code, fmt::format("put a device filter on {}", cgroup.path()),
                             "use a kernel with CONFIG_CGROUP_BPF, or turn security.user_namespace off")
        .about("security.user_namespace");
  }
  return static_cast<int>(result);
}

// The cgroup keeps the program for as long as it exists.
void allow_only_v2(const sys::Dir& cgroup, std::span<const CharacterDevice> devices) {
  const std::vector<bpf_insn> instructions = device_program(devices);
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  request.insns = reinterpret_cast<std::uintptr_t>(instructions.data());
  request.insn_cnt = static_cast<std::uint32_t>(instructions.size());
  request.license = reinterpret_cast<std::uintptr_t>("Apache-2.0");
  const sys::Fd program(call_bpf(BPF_PROG_LOAD, request, cgroup));

  std::memset(&request, 0, sizeof request);
  request.target_fd = static_cast<std::uint32_t>(cgroup.fd());
  request.attach_bpf_fd = static_cast<std::uint32_t>(program.get());
  request.attach_type = BPF_CGROUP_DEVICE;
  request.attach_flags = BPF_F_ALLOW_MULTI;
  call_bpf(BPF_PROG_ATTACH, request, cgroup);
}

}  // namespace

void give_root_to(const Claim& claim, uid_t owner) {
  for_each_cgroup(claim.dir().subdir("root"), [&](const sys::Dir& cgroup) {
    std::vector<std::string> names =
        claim.hierarchy().unified
            ? std::vector<std::string>{"cgroup.procs", "cgroup.subtree_control", "cgroup.threads"}
            : cgroup.list();
    names.emplace_back(".");
    for (const std::string& name : names) {
      sys::check(::fchownat(cgroup.fd(), name.c_str(), owner, owner, 0), "hand {}/{} to the tenant",
                 cgroup.path(), name);
    }
  });
}

void allow_only(std::span<const Claim> claims, std::span<const CharacterDevice> devices) {
  const auto v1 = std::find_if(claims.begin(), claims.end(),
                               [](const Claim& claim) { return claim.hierarchy().has("devices"); });
  const auto v2 = std::find_if(claims.begin(), claims.end(),
                               [](const Claim& claim) { return claim.hierarchy().unified; });
  if (v1 != claims.end()) {
    allow_only_v1(v1->dir().subdir("root"), devices);
  } else if (v2 != claims.end()) {
    allow_only_v2(v2->dir(), devices);
  } else {
    throw sys::Error("cannot keep the host's devices from the tenant: there is no devices cgroup",
                     "mount that controller, or turn security.user_namespace off")
        .about("security.user_namespace");
  }
}

}  // namespace ranchshim::cgroups
