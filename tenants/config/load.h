// From a tenant file and the command line's overrides to a Config.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "tenants/config/config.h"

namespace ranchshim::tenants {

struct Override {
  std::string key;
  std::string text;
  std::string flag;  // for errors: "--set", "--name"
};

// KEY=VALUE, as --set takes it.
Override parse_override(std::string_view assignment);

Config parse_config(std::string_view text, const std::string& source,
                    std::span<const Override> overrides = {});
Config load_config(const std::optional<sys::Path>& file, std::span<const Override> overrides = {});

}  // namespace ranchshim::tenants
