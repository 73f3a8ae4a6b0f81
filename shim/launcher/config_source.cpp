#include "shim/launcher/config_source.h"

#include <algorithm>

#include "sys/files.h"
#include "tenants/config/changes.h"

namespace ranchshim::shim {

tenants::Config ConfigSource::parse() const {
  std::vector<tenants::Override> overrides = flags;
  overrides.insert(overrides.end(), updates.begin(), updates.end());
  tenants::Config config = tenants::parse_config(text, file.value_or(""), overrides);
  config.file = file;
  if (!command.empty()) {
    config.command = command;
    config.fingerprints.erase("command");
  }
  if (config.command.empty()) {
    throw sys::Error(
        file ? fmt::format("{}: there is no command to run", *file) : "there is no command to run",
        R"(give one after "--", or set command = ["program", "argument"] in the tenant file)");
  }
  return config;
}

bool ConfigSource::is_pipe() const {
  const auto status = file ? sys::stat_path(*file) : std::nullopt;
  return status && !S_ISREG(status->st_mode);
}

ConfigSource ConfigSource::reread(const std::optional<std::string>& new_text) const {
  ConfigSource next = *this;
  if (new_text) {
    next.text = *new_text;
  } else if (file && !is_from_up && !is_pipe()) {
    next.text = tenants::read_tenant_file(*file);
  }
  const auto written = [&](const ConfigSource& source) {
    return tenants::parse_config(source.text, file.value_or(""), flags).fingerprints;
  };
  const std::vector<std::string> changed = tenants::compare(written(*this), written(next)).keys;
  std::erase_if(next.updates, [&](const tenants::Override& update) {
    return std::ranges::any_of(changed, [&](const std::string& key) {
      return update.key == key || update.key.starts_with(key + ".");
    });
  });
  return next;
}

ConfigSource ConfigSource::updated(std::span<const std::string> assignments) const {
  ConfigSource next = *this;
  for (const std::string& assignment : assignments) {
    tenants::Override update = tenants::parse_override(assignment);
    if (!tenants::is_limit(update.key)) {
      throw sys::Error(
          fmt::format("--set {}: update changes only limits, such as resources.memory", update.key),
          "change that in the tenant file, and run ranchshim reload");
    }
    if (update.text == "none") {
      update.mode = tenants::Override::Mode::unset;
    }
    std::erase_if(next.updates, [&](const tenants::Override& earlier) { return earlier.key == update.key; });
    next.updates.push_back(std::move(update));
  }
  return next;
}

}  // namespace ranchshim::shim
