#include "shim/runtime/outcome.h"

#include <algorithm>
#include <array>

#include "tenants/state/json.h"

namespace ranchshim::shim {
namespace {

constexpr auto action_names = std::to_array<std::string_view>(
    {"unchanged", "updated", "restarted", "started", "stopped", "left-stopped", "needs-launcher", "refused"});

}  // namespace

std::string_view to_string(Outcome::Action action) {
  return action_names.at(static_cast<std::size_t>(action));
}

std::string encode(std::span<const Outcome> outcomes) {
  tenants::Json list = tenants::Json::array();
  for (const Outcome& outcome : outcomes) {
    list.push_back({{"name", outcome.name},
                    {"action", to_string(outcome.action)},
                    {"detail", outcome.detail},
                    {"hint", outcome.hint},
                    {"launcher_pid", outcome.launcher_pid},
                    {"restarts", outcome.restarts}});
  }
  return tenants::dump_line(list);
}

std::vector<Outcome> decode_outcomes(std::string_view text) {
  std::vector<Outcome> outcomes;
  for (const tenants::Json& item : tenants::Json::parse(text)) {
    // One that we do not know counts as the last.
    const auto* const action =
        std::find(action_names.begin(), action_names.end() - 1, item.value("action", ""));
    outcomes.push_back({item.at("name"), static_cast<Outcome::Action>(action - action_names.begin()),
                        item.value("detail", ""), item.value("hint", ""), item.value("launcher_pid", 0),
                        item.value("restarts", std::uint64_t{0})});
  }
  return outcomes;
}

}  // namespace ranchshim::shim
