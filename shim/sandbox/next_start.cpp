#include "shim/sandbox/next_start.h"

#include <sys/mount.h>
#include <unistd.h>
#include <algorithm>
#include <nlohmann/json.hpp>

#include "shim/sandbox/filesystem.h"
#include "sys/files.h"

namespace ranchshim::shim {
namespace {

using GeneratedFiles = std::vector<tenants::GeneratedFile>;

nlohmann::json pack_files(const GeneratedFiles& files) {
  nlohmann::json list = nlohmann::json::array();
  for (const tenants::GeneratedFile& file : files) {
    list.push_back(
        {file.target.native(), file.content ? nlohmann::json(*file.content) : nlohmann::json(), file.mode});
  }
  return list;
}

GeneratedFiles unpack_files(const nlohmann::json& list) {
  GeneratedFiles files;
  for (const nlohmann::json& item : list) {
    files.push_back({item.at(0).get<std::string>(),
                     item.at(1).is_null() ? std::nullopt : std::optional(item.at(1).get<std::string>()),
                     item.at(2)});
  }
  return files;
}

// Anywhere else, the place that it was mounted on is the node's own file.
bool is_in_fresh_cover(const tenants::MountPlan& mounts, const sys::Path& target) {
  const tenants::MappedPath mapped = map_path(mounts, target);
  return mapped.cover && !mapped.outside;
}

// In a user namespace the kernel keeps the first mounts in place. Those are covered instead.
bool try_detach(const sys::Path& target) {
  return ::umount2(target.c_str(), MNT_DETACH) == 0;
}

void replace_files(const tenants::MountPlan& mounts, const GeneratedFiles& before,
                   const GeneratedFiles& after) {
  for (const tenants::GeneratedFile& old : before) {
    if (std::ranges::count(after, old.target, &tenants::GeneratedFile::target) > 0) {
      continue;
    }
    if (!try_detach(old.target)) {
      mount_again({old.target, "", old.mode});
    } else if (is_in_fresh_cover(mounts, old.target)) {
      ::unlink(old.target.c_str());
    }
  }
  for (const tenants::GeneratedFile& file : after) {
    const auto old = std::ranges::find(before, file.target, &tenants::GeneratedFile::target);
    if (old == before.end() || *old != file) {
      static_cast<void>(old != before.end() && try_detach(file.target));
      mount_again(file);
    }
  }
}

}  // namespace

// As CBOR, which unlike JSON's text keeps bytes that are not UTF-8.
std::string encode_next_start(const tenants::RunSpec& next) {
  std::string bytes;
  nlohmann::json::to_cbor({{"command", next.workload.command},
                           {"workdir", next.workload.workdir.native()},
                           {"has_default_workdir", next.workload.has_default_workdir},
                           {"environment", next.workload.environment},
                           {"exec_environment", next.exec_environment},
                           {"symlinks", std::map<std::string, std::string>(next.mounts.symlinks.begin(),
                                                                           next.mounts.symlinks.end())},
                           {"files", pack_files(next.files)},
                           {"shadow_files", pack_files(next.shadow_files)}},
                          bytes);
  return bytes;
}

void apply_next_start(const std::string& bytes, tenants::RunSpec& spec) {
  const nlohmann::json next = nlohmann::json::from_cbor(bytes);
  spec.workload = {next.at("command"), next.at("workdir").get<std::string>(), next.at("environment"),
                   next.at("has_default_workdir")};
  next.at("exec_environment").get_to(spec.exec_environment = {});
  for (auto [files, key] : {std::pair(&spec.files, "files"), {&spec.shadow_files, "shadow_files"}}) {
    GeneratedFiles wanted = unpack_files(next.at(key));
    replace_files(spec.mounts, *files, wanted);
    *files = std::move(wanted);
  }
  const auto symlinks = next.at("symlinks").get<std::map<std::string, std::string>>();
  make_symlinks({symlinks.begin(), symlinks.end()});
  for (const sys::Path& file : spec.stale_files) {
    if (is_in_fresh_cover(spec.mounts, file)) {
      ::unlink(file.c_str());
    }
  }
}

}  // namespace ranchshim::shim
