// Has a tenant started by whatever runs it, and follows that start to its end.
#pragma once

#include "shim/cli/steps/launcher_client.h"

namespace ranchshim::shim {

// Through the `up` that has its file, or else its unit.
Outcome request_start(
    const std::string& name, const Meanwhile& meanwhile = [] {});

// Logs each step, and returns once the tenant is ready. Throws for a refusal, and for a start that fails.
void follow_start(
    const Outcome& start, const Meanwhile& meanwhile = [] {});

}  // namespace ranchshim::shim
