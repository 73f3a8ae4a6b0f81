// Something that the operator should know before a tenant starts.
#pragma once

#include <string>

#include "sys/error.h"

namespace ranchshim::tenants {

struct Finding {
  std::string message;
  std::string hint{};
  // Otherwise it is a warning.
  bool refuses = false;
  std::string key{};  // of the tenant file, which the hint asks to change

  static Finding warning(const sys::Error& error) { return {error.what(), error.hint()}; }
  [[nodiscard]] sys::Error error() const { return sys::Error(message, hint).about(key); }
};

}  // namespace ranchshim::tenants
