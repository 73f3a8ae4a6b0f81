#include "shim/cli/steps/sole_use.h"

#include "cgroups/tree.h"

namespace ranchshim::shim {

void require_sole_use(const std::string& name, const sys::Path& data_dir, const tenants::Profile& next) try {
  tenants::require_no_foreign_user(data_dir, next);
} catch (const sys::Error& refusal) {
  try {
    cgroups::sweep(cgroups::Home::find(sys::read_mountinfo()), name);
  } catch (const sys::Error&) {
    throw refusal;
  }
  tenants::require_no_foreign_user(data_dir, next);
}

}  // namespace ranchshim::shim
