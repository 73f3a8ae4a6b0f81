// The exit statuses that are ranchshim's own.
#pragma once

#include "tenants/rootfs/workload.h"

namespace ranchshim::tenants::exit_status {

inline constexpr int success = 0;
inline constexpr int failure = 1;
inline constexpr int usage = 2;

// Of `run` and `exec`, whose other statuses are the workload's.
inline constexpr int given_up = 124;  // the workload was stopped for failing its health check
inline constexpr int refused = 125;
inline constexpr int not_executable = 126;
inline constexpr int not_found = 127;

inline int of(const CommandError& error) {
  return error.code() == ENOENT ? not_found : not_executable;
}

}  // namespace ranchshim::tenants::exit_status
