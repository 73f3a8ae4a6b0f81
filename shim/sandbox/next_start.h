// What init needs to start the workload again, beside the pods that its last start has left.
#pragma once

#include <string>

#include "tenants/spec/run_spec.h"

namespace ranchshim::shim {

// The parts of a spec that can change without a new sandbox.
std::string encode_next_start(const tenants::RunSpec& next);

// For init: puts the new generated files in place, and brings `spec` up to date.
void apply_next_start(const std::string& bytes, tenants::RunSpec& spec);

}  // namespace ranchshim::shim
