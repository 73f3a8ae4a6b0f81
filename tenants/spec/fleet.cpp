#include "tenants/spec/fleet.h"

#include "tenants/config/files.h"
#include "tenants/config/load.h"
#include "tenants/spec/adoption.h"
#include "tenants/spec/command.h"
#include "tenants/spec/conflicts.h"
#include "tenants/spec/redirect.h"

namespace ranchshim::tenants {
namespace {

std::optional<Identity> identity_if_permitted(const sys::Path& data_dir) {
  try {
    return read_identity(data_dir);
  } catch (const sys::Error& error) {
    if (error.code() != EACCES) {
      throw;
    }
    return std::nullopt;
  }
}

void add_plan(const sys::Path& file, const Host& host, Fleet& fleet) {
  Plan plan = make_plan(load_config(file), host);
  const auto identity = identity_if_permitted(plan.mounts.data_dir);
  // ranchshim@.service names a tenant after its file.
  if (identity && !plan.config.name && identity->name == file.stem()) {
    plan.name = identity->name;
  }
  if (identity) {
    keep_identity(plan, *identity);
  }
  if (const auto refusal = survey_data(plan, identity)) {
    fleet.errors.emplace_back(fmt::format("{}: {}", file, refusal->what()), refusal->hint());
  }
  for (const auto require : {require_volumes, require_workdir, require_command}) {
    try {
      require(plan);
    } catch (const sys::Error& error) {
      plan.notices.push_back({fmt::format("on this machine: {}", error.what()), error.hint()});
    }
  }
  fleet.plans.push_back(std::move(plan));
}

}  // namespace

Fleet plan_fleet(std::span<const sys::Path> paths, const Host& host) {
  Fleet fleet;
  const std::vector<sys::Path> files = tenant_files(paths);
  if (files.empty()) {
    fleet.errors.emplace_back(fmt::format("there is no tenant file in {}", fmt::join(paths, ", ")),
                              "tenant files in a directory end in .toml");
  }
  for (const sys::Path& file : files) {
    try {
      add_plan(file, files.size() > 1 ? host.for_many() : host, fleet);
    } catch (const sys::Error& error) {
      const bool names_file = std::string_view(error.what()).find(file.native()) != std::string_view::npos;
      fleet.errors.push_back(
          names_file ? error : sys::Error(fmt::format("{}: {}", file, error.what()), error.hint()));
    }
  }
  for (sys::Error& conflict : find_conflicts(fleet.plans)) {
    fleet.errors.push_back(std::move(conflict));
  }
  note_stray_redirects(fleet.plans);
  return fleet;
}

}  // namespace ranchshim::tenants
