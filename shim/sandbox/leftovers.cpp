#include "shim/sandbox/leftovers.h"

#include <algorithm>

#include "shim/sandbox/processes.h"

namespace ranchshim::shim {

Leftovers::Leftovers(std::string_view unawaited) : unawaited_(unawaited) {
  for (const ProcessStatus& process : other_processes()) {
    if (process.is_first_in_container && !process.takes_term) {
      never_signalled_.insert(process.pid);
    }
  }
}

bool Leftovers::any_may_end() const {
  return std::ranges::any_of(other_processes(), [&](const ProcessStatus& process) {
    return !process.is_zombie && !process.name.starts_with(unawaited_) &&
           !never_signalled_.contains(process.pid);
  });
}

}  // namespace ranchshim::shim
