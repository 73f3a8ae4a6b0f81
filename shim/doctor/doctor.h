// Whether this node can carry the tenants, and what to do where it cannot.
#pragma once

#include <string_view>
#include <vector>

#include "shim/doctor/checks/subject.h"
#include "shim/doctor/checks/verdict.h"

namespace ranchshim::shim::doctor {

struct CheckResult {
  std::string_view id;
  Verdict verdict;
};

// One finding for each check, always in the same order.
std::vector<CheckResult> examine(const Subject& subject);

// The checks that are cheap and whose failure would otherwise show as a hang or a late crash.
// Throws the first failure, with its remedy.
void require_fit_host(const tenants::DryRun& tenant, const tenants::Host& host);
// Logs what a launch goes on with, though it will most likely cause trouble.
void warn_of_host(const tenants::DryRun& tenant, const tenants::Host& host);

}  // namespace ranchshim::shim::doctor
