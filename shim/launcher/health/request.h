// One tcp, http or https check, made with blocking calls. It is meant for a worker process.
#pragma once

#include "tenants/config/supervision.h"

namespace ranchshim::shim {

// Connects `socket`, and throws unless the check passes: for HTTP, with a status from 200 to 399.
// The check's files are read from the caller's root.
void make_request(int socket, const tenants::Check& check);

}  // namespace ranchshim::shim
