// Where each key was set, so that an error found long after parsing can still point at its line.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "sys/error.h"

namespace ranchshim::tenants {

class Origins {
 public:
  void add(const std::string& key, const std::string& origin) { origins_[key] = origin; }

  // "ORIGIN: KEY: PROBLEM", or without the origin for a key that was left at its default.
  [[nodiscard]] sys::Error error(std::string_view key, std::string_view problem, std::string hint) const;
  // The hint, followed by the place where `key` is set, if it is.
  [[nodiscard]] std::string locate(const std::string& hint, std::string_view key) const;
  [[nodiscard]] sys::Error locate(const sys::Error& error) const;

 private:
  std::map<std::string, std::string, std::less<>> origins_;
};

}  // namespace ranchshim::tenants
