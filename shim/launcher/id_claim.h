// A tenant's hold on its range of user and group ids.
#pragma once

#include <optional>

#include "sys/fd.h"
#include "tenants/spec/reservation.h"

namespace ranchshim::shim {

class IdClaim {
 public:
  // Takes the recorded range, or else a free one: no file's owner depends on it. Without a user namespace it
  // takes none, and only remembers the recorded one.
  IdClaim(const tenants::Reservation& reservation, bool has_user_namespace);

  [[nodiscard]] const std::optional<tenants::IdRange>& range() const { return range_; }

 private:
  bool try_take(tenants::IdRange range);

  std::optional<tenants::IdRange> range_;
  sys::Fd hold_;
};

}  // namespace ranchshim::shim
