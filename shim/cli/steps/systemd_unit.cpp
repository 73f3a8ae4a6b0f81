#include "shim/cli/steps/systemd_unit.h"

#include <thread>

#include "shim/runtime/helper_program.h"
#include "sys/files.h"
#include "sys/text.h"
#include "tenants/places.h"

namespace ranchshim::shim {
namespace {

std::string unit_of(const std::string& name) {
  return fmt::format("ranchshim@{}.service", name);
}

std::string systemctl(std::vector<std::string> arguments, const std::string& name) {
  const std::string verb = arguments.front();
  arguments.insert(arguments.begin(), {"systemctl", "--no-ask-password"});
  arguments.push_back(unit_of(name));
  ProgramResult result = run_program(arguments);
  if (result.status != 0) {
    throw sys::Error(fmt::format("systemctl {} {} failed: {}", verb, unit_of(name), result.complaint()),
                     "the unit comes with the package, and with make install");
  }
  return std::move(result.output);
}

// 0 where it is empty.
pid_t property(const std::string& name, const char* key) {
  const std::string line = systemctl({"show", fmt::format("--property={}", key)}, name);
  return sys::parse_number<pid_t>(sys::trim(line.substr(line.find('=') + 1))).value_or(0);
}

}  // namespace

bool has_unit(const std::string& name) {
  return sys::stat_path("/run/systemd/system") &&
         sys::stat_path(sys::Path(tenants::default_config_dir) / (name + ".toml"));
}

void run_systemctl(std::vector<std::string> arguments, const std::string& name) {
  systemctl(std::move(arguments), name);
}

Outcome start_unit(const std::string& name, const Meanwhile& meanwhile) {
  // It would otherwise wait for readiness, and show nothing meanwhile.
  systemctl({"start", "--no-block"}, name);
  while (true) {
    const bool has_job = property(name, "Job") != 0;
    if (const pid_t pid = property(name, "MainPID"); pid != 0) {
      return {name, Outcome::Action::started, "", "", pid};
    }
    if (!has_job) {
      return Outcome::refusal(
          name, sys::Error("its launcher has ended", fmt::format("see journalctl -u {}", unit_of(name))));
    }
    meanwhile();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace ranchshim::shim
