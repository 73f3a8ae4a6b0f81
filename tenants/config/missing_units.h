// Numbers that are valid as they stand, but were most likely meant with a unit.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tenants/config/value.h"
#include "tenants/finding.h"

namespace ranchshim::tenants {

// "did you mean 512Mi?", for a size that was written as a bare number.
std::string suggest_size(std::uint64_t number);

// A warning for each. The document has been read without an error.
std::vector<Finding> find_missing_units(const Value& document);

}  // namespace ranchshim::tenants
