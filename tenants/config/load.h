// From a tenant file and the command line's overrides to a Config.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "tenants/config/config.h"

namespace ranchshim::tenants {

struct Override {
  enum class Mode { set, set_if_missing, unset };

  std::string key;
  std::string text;
  std::string flag;  // for errors: "--set", "--name"
  Mode mode = Mode::set;
};

// KEY=VALUE, as --set takes it.
Override parse_override(std::string_view assignment);

Config parse_config(std::string_view text, const std::string& source,
                    std::span<const Override> overrides = {});
Override command_override(std::span<const std::string> command);
// The tenant file that has these values and no others.
std::string compose_file(std::span<const Override> values);
std::string read_tenant_file(const sys::Path& file);
Config load_config(const std::optional<sys::Path>& file, std::span<const Override> overrides = {});

}  // namespace ranchshim::tenants
