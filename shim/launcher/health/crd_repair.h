// Finishes what an API server was doing to a new CustomResourceDefinition when it was killed.
//
// It establishes a CRD when it sees that change, so after a restart it leaves one that it had only accepted
// until its next resync, five minutes on. Rancher and k3s wait one minute for their CRDs, and then hang or
// exit. Backing out of a first start often leaves such a one, since Rancher grows fastest while it makes
// them.
#pragma once

#include "shim/launcher/health/http_client.h"

namespace ranchshim::shim {

// Touches each such CRD in the list at `target`, and throws if there was one. The API server then overwrites
// what was changed.
void repair_crds(HttpClient& client, std::string_view target);

}  // namespace ranchshim::shim
