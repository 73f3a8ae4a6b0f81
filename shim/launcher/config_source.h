// Where a launcher's configuration comes from, so that it can be read again while the tenant runs.
#pragma once

#include <optional>
#include <span>

#include "tenants/config/load.h"

namespace ranchshim::shim {

struct ConfigSource {
  std::optional<sys::Path> file{};
  std::string text{};       // of the file, as it was last accepted
  bool is_from_up = false;  // then `up` reads the file, and we never do
  std::vector<tenants::Override> flags{};
  std::vector<std::string> command{};        // the words after "--"
  std::vector<tenants::Override> updates{};  // by `ranchshim update`

  // Throws for a configuration that is not valid.
  [[nodiscard]] tenants::Config parse() const;

  // A pipe would be empty the second time, and an empty file is a valid one.
  [[nodiscard]] bool is_pipe() const;

  // With `new_text`, or else with what the file holds now. A key that has changed there loses its update.
  [[nodiscard]] ConfigSource reread(const std::optional<std::string>& new_text) const;
  // Each is resources.KEY=VALUE, where the value "none" lifts the limit.
  [[nodiscard]] ConfigSource updated(std::span<const std::string> assignments) const;
};

}  // namespace ranchshim::shim
