#include "shim/fleet/reload_plan.h"

#include <algorithm>

namespace ranchshim::shim {
namespace {

using TenantsByName = std::map<std::string, DesiredTenant>;

// A file that cannot be read goes by its own name.
std::string name_in(const sys::Path& file, const TenantsByName& current, const TenantsByName& read) {
  for (const TenantsByName* tenants : {&current, &read}) {
    for (const auto& [name, tenant] : *tenants) {
      if (tenant.file == file) {
        return name;
      }
    }
  }
  return file.stem();
}

// A tenant that stays on its old file keeps what that gave it. Refusing one may leave it in another's way.
void refuse_those_in_the_way(ReloadPlan& plan, const TenantsByName& current) {
  for (auto item = plan.wanted.begin(); item != plan.wanted.end();) {
    const DesiredTenant& tenant = item->second;
    const auto known = current.find(tenant.name);
    const bool is_changed = known == current.end() || known->second.fingerprints != tenant.fingerprints;
    const auto holder = std::ranges::find_if(current, [&](const auto& other) {
      return is_changed && !plan.wanted.contains(other.first) && !plan.removed.contains(other.first) &&
             compete(tenant, other.second);
    });
    if (holder == current.end()) {
      ++item;
      continue;
    }
    plan.refusals.push_back(Outcome::refusal(
        tenant.name,
        sys::Error(fmt::format(
                       R"({}: it needs the data directory, the address or a port that tenant "{}" still has)",
                       tenant.file, holder->first),
                   "reload that tenant with it, from a file that is valid")));
    plan.wanted.erase(item);
    item = plan.wanted.begin();
  }
}

}  // namespace

ReloadPlan plan_reload(DesiredState desired, const TenantsByName& current, const Order& order) {
  ReloadPlan plan;
  for (const auto& [file, error] : desired.errors) {
    const std::string name = file.empty() ? order.name : name_in(file, current, desired.tenants);
    if (order.concerns(name)) {
      plan.refusals.push_back(Outcome::refusal(name, error));
    }
  }
  // The fault may be that of its directory, or of all files.
  const auto is_faulty = [&](const DesiredTenant& tenant) {
    return std::ranges::any_of(desired.errors, [&](const tenants::FileError& fault) {
      return sys::is_within(sys::normal(tenant.file), sys::normal(fault.file));
    });
  };
  for (auto& [name, tenant] : desired.tenants) {
    if (order.concerns(name) && !is_faulty(tenant)) {
      plan.wanted.emplace(name, tenant);
    }
  }
  for (const auto& [name, tenant] : current) {
    if (!order.concerns(name) || desired.tenants.contains(name) || is_faulty(tenant)) {
      continue;
    }
    const sys::Path directory = sys::normal(tenant.file.parent_path());
    if (order.kind != Order::Kind::reload && order.kind != Order::Kind::forget) {
      plan.refusals.push_back(
          Outcome::refusal(name, sys::Error(fmt::format("its file {} is gone", tenant.file), "put it back")));
    } else if (order.kind == Order::Kind::reload &&
               std::ranges::count(desired.empty_directories, directory, sys::normal) > 0) {
      plan.spared.insert(name);
    } else {
      plan.removed.insert(name);
    }
  }
  refuse_those_in_the_way(plan, current);
  return plan;
}

}  // namespace ranchshim::shim
