#include "shim/launcher/reconfigurer.h"

#include <unistd.h>

#include "shim/launcher/control.h"
#include "shim/launcher/preflight.h"
#include "shim/runtime/log.h"
#include "tenants/spec/mounts.h"

namespace ranchshim::shim {
namespace {

void answer_with(const sys::Channel& caller, const Outcome& outcome) {
  answer(caller, message::Result{encode(std::array{outcome})});
}

sys::Error needs_fresh_restart(const std::string& name, std::string_view reason) {
  return sys::Error(fmt::format("cannot restart it in place: {}", reason),
                    fmt::format("ranchshim restart {} --fresh does that, and restarts its pods too", name));
}

}  // namespace

void Reconfigurer::require_no_request() const {
  if (request_) {
    throw sys::Error("another restart or reload of it is under way", "try again in a moment", EAGAIN);
  }
}

void Reconfigurer::reconfigure(Kind kind, const std::optional<std::string>& text, sys::Channel& caller) {
  require_no_request();
  ConfigSource source = source_.reread(text);
  tenants::Config config = source.parse();
  tenants::Change change = tenants::compare(supervisor_.config().fingerprints, config.fingerprints);
  if (kind == Kind::reload && change.reach <= tenants::Reach::live) {
    if (change.keys.empty()) {
      source_ = std::move(source);
      answer_with(caller, outcome(Outcome::Action::unchanged));
      return;
    }
    adopt(std::move(source), std::move(config));
    const std::string keys = fmt::to_string(fmt::join(change.keys, ", "));
    log::info("its file has changed; {} applied at once", keys);
    Outcome updated = outcome(Outcome::Action::updated, keys);
    updated.hint = effect_on_kubelet(change.keys);
    answer_with(caller, updated);
    return;
  }
  tenants::Reservation reservation = vet(config);
  if (change.reach < tenants::Reach::launcher && !held_.reservation().suits(reservation)) {
    change = {tenants::Reach::launcher, {}, "a setting that its ports or its data-dir follow"};
  }
  request_ = {kind,
              std::move(source),
              std::move(config),
              std::move(change),
              std::move(reservation),
              std::move(caller)};
  try {
    if (auto query = supervisor_.ask_version_in_place(request_->config,
                                                      [this](const auto& version) { finish(version); })) {
      version_query_ = std::move(query);
    }
  } catch (const sys::Error& error) {
    answer(std::exchange(request_, std::nullopt)->caller, message::Failed::from(error));
  }
}

tenants::Reservation Reconfigurer::vet(const tenants::Config& config) const try {
  const tenants::Host host = host_.refreshed();
  tenants::DryRun tenant =
      tenants::dry_run(config, host, tenants::load_stored_state(tenants::choose_data_dir(config, host)));
  preflight(tenant, held_.home(), host);
  // Its own data may look odd while it runs.
  if (const auto& refusal = tenant.reservation.refusal;
      refusal && tenant.reservation.storage.data_dir != held_.reservation().storage.data_dir) {
    throw refusal->error();
  }
  return std::move(tenant.reservation);
} catch (const sys::Error& error) {
  throw config.origins.locate(error);
}

void Reconfigurer::finish(const std::optional<tenants::Version>& version) {
  version_query_.reset();
  Request request = std::exchange(request_, std::nullopt).value();
  try {
    answer_with(request.caller, restart(request, version));
  } catch (const sys::Error& error) {
    answer(request.caller, message::Failed::from(error));
  }
}

Outcome Reconfigurer::restart(Request& request, const std::optional<tenants::Version>& version) {
  const tenants::Reservation& held = held_.reservation();
  const bool needs_launcher = request.change.reach == tenants::Reach::launcher;
  const tenants::RunSpec next =
      tenants::specify(request.config, host_.refreshed(), needs_launcher ? request.reservation : held,
                       tenants::RunLimits::under(held_.home(), request.config.resources), version,
                       supervisor_.shared_programs());
  const RelayedSandbox* const sandbox = held.requirements.is_kubernetes ? supervisor_.sandbox() : nullptr;
  if (sandbox != nullptr && request.kind != Kind::restart_fresh) {
    sandbox->require_room(next.limits);
  }
  std::optional<std::string> misfit =
      sandbox != nullptr && !needs_launcher ? sandbox->find_misfit(next) : std::nullopt;
  if (needs_launcher) {
    misfit = fmt::format("{} has changed", request.change.deepest_key);
  }
  if (request.kind == Kind::restart && sandbox != nullptr && misfit) {
    throw needs_fresh_restart(held.name, *misfit);
  }
  if (needs_launcher && source_.is_from_up) {
    return outcome(Outcome::Action::needs_launcher);
  }
  if (needs_launcher && source_.is_pipe()) {
    throw sys::Error(fmt::format("{}, and a new launcher could not read {} again", *misfit, *source_.file),
                     "stop the tenant, and run it anew");
  }
  if (needs_launcher) {
    supervisor_.relaunch();
    Outcome relaunched = outcome(Outcome::Action::restarted, "with a new launcher");
    relaunched.restarts = 0;
    return relaunched;
  }
  const bool in_place = sandbox != nullptr && !misfit && request.kind != Kind::restart_fresh;
  supervisor_.restart(in_place ? Supervisor::Pods::keep : Supervisor::Pods::end, request.config);
  source_ = std::move(request.source);
  return outcome(Outcome::Action::restarted, in_place ? "in place" : "in fresh namespaces");
}

std::string Reconfigurer::update(std::span<const std::string> assignments) {
  require_no_request();
  ConfigSource source = source_.updated(assignments);
  tenants::Config config = source.parse();
  const std::vector<std::string> keys =
      tenants::compare(supervisor_.config().fingerprints, config.fingerprints).keys;
  std::string lines;
  for (const tenants::Finding& warning : config.warnings) {
    lines += fmt::format("warning: {}; {}\n", warning.message, warning.hint);
  }
  adopt(std::move(source), std::move(config));
  log::info("updated: {}", fmt::join(assignments, ", "));
  lines += fmt::format(
      "updated {}\nthis lasts until its launcher ends; to keep it, {}\n", fmt::join(assignments, ", "),
      source_.file ? fmt::format("set it in {} too", *source_.file) : "add it to the launcher's flags");
  return lines + effect_on_kubelet(keys);
}

void Reconfigurer::adopt(ConfigSource source, tenants::Config config) {
  tenants::require_consistent_limits(config);
  supervisor_.reconfigure(std::move(config));
  source_ = std::move(source);
}

Outcome Reconfigurer::outcome(Outcome::Action action, std::string detail) const {
  return {held_.reservation().name,         action, std::move(detail), {}, ::getpid(),
          supervisor_.reporter().restarts()};
}

std::string Reconfigurer::effect_on_kubelet(std::span<const std::string> keys) const {
  const bool changes_capacity = std::ranges::any_of(keys, [](const std::string& key) {
    return key == "resources.memory" || key == "resources.cpu" || key == "resources.cpuset";
  });
  return changes_capacity && held_.reservation().requirements.runs_kubelet
             ? fmt::format(
                   "kubelet offers pods the new capacity, and Go follows it, only after ranchshim restart {}",
                   held_.reservation().name)
             : "";
}

}  // namespace ranchshim::shim
