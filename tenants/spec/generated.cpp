#include "tenants/spec/generated.h"

#include <array>

#include "sys/files.h"
#include "sys/text.h"
#include "tenants/distro/node_paths.h"

namespace ranchshim::tenants {
namespace {

// The launcher's file, with the tenant in the launcher's place. The rest stays: it holds a pod's hostAliases.
std::string hosts_file(const Identity& identity) {
  std::string hosts = fmt::format("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n{}\t{}\n",
                                  to_string(identity.address), identity.hostname);
  const std::string outer = sys::read_file_if_exists("/etc/hosts").value_or("");
  for (const std::string_view line : sys::split(outer, "\n")) {
    std::vector<std::string_view> words = sys::split(line.substr(0, line.find('#')));
    for (const std::string_view name :
         {std::string_view(identity.hostname), {"localhost"}, {"ip6-localhost"}, {"ip6-loopback"}}) {
      std::erase(words, name);
    }
    if (words.size() > 1) {
      hosts += fmt::format("{}\t{}\n", words.front(), fmt::join(words.begin() + 1, words.end(), " "));
    }
  }
  return hosts;
}

std::string product_uuid(std::string_view id) {
  return fmt::format("{}-{}-{}-{}-{}\n", id.substr(0, 8), id.substr(8, 4), id.substr(12, 4), id.substr(16, 4),
                     id.substr(20));
}

}  // namespace

std::vector<GeneratedFile> generated_files(const Identity& identity, const netns::ResolvConf& outer) {
  return {
      {"/etc/hostname", identity.hostname + '\n'},
      {"/etc/hosts", hosts_file(identity)},
      {"/etc/machine-id", identity.machine_id + '\n'},
      {"/etc/resolv.conf", netns::tenant_resolv_conf(outer)},
  };
}

std::vector<GeneratedFile> shadow_files(const Identity& identity, const cgroups::Ceiling& ceiling) {
  std::vector<GeneratedFile> files{
      {"/sys/class/dmi/id/product_uuid", product_uuid(identity.machine_id), 0400}};
  for (const std::string_view setting : host_wide_settings) {
    files.push_back({setting, std::nullopt});
  }
  if (ceiling.memory) {
    if (auto meminfo = limited_meminfo(sys::read_file("/proc/meminfo"), *ceiling.memory)) {
      files.push_back({"/proc/meminfo", std::move(meminfo), 0444});
    }
  }
  return files;
}

std::optional<std::string> limited_meminfo(std::string_view host_meminfo, sys::Bytes limit) {
  const std::uint64_t limit_kib = limit.count / 1024;
  std::string meminfo;
  for (const std::string_view line : sys::split(host_meminfo, "\n")) {
    const auto words = sys::split(line);
    const auto host_kib = words.size() == 3 ? sys::parse_number<std::uint64_t>(words[1]) : std::nullopt;
    if (!host_kib || words[0].starts_with("Swap") || words[0] == "Hugepagesize:") {
      meminfo += fmt::format("{}\n", line);
      continue;
    }
    if (words[0] == "MemTotal:" && *host_kib <= limit_kib) {
      return std::nullopt;
    }
    // The file does not change, so it shows the tenant as it starts: with all of its memory free.
    meminfo += fmt::format("{:<16}{:>8} kB\n", words[0], words[0].starts_with("Mem") ? limit_kib : 0);
  }
  return meminfo;
}

}  // namespace ranchshim::tenants
