// The process that copies one tenant's output to its log files. With one for each tenant, a volume that
// hangs or a flood of output holds up no other.
#pragma once

#include "shim/fleet/desired_state.h"
#include "sys/channel.h"

namespace ranchshim::shim {

// For a fresh child of `up`. It runs until `output` ends, and sends its own log lines to `complaints`.
int run_log_writer(const DesiredTenant& tenant, sys::Bytes log_size, int output,
                   const sys::Channel& writer_warnings);

}  // namespace ranchshim::shim
