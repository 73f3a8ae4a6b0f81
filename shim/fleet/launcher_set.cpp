#include "shim/fleet/launcher_set.h"

#include <random>

#include "shim/fleet/reload_plan.h"
#include "tenants/config/changes.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;

// A launcher that hangs on its volume holds up the other first starts no longer than this.
constexpr sys::Duration longest_turn = 10s;

std::optional<tenants::Status> published_status(const std::string& name) {
  try {
    return tenants::read_runtime_status(name);
  } catch (const sys::Error&) {
    return std::nullopt;  // `status` says why
  }
}

// What the launcher has published, where that is in force; else with `state` in place of its own.
tenants::Status status_of(const std::string& name, const LauncherProcess* launcher, tenants::State state) {
  tenants::Status status = published_status(name).value_or(tenants::Status{});
  status.name = name;
  if (launcher == nullptr || status.launcher_pid != launcher->pid()) {
    status.state = state;
  }
  return status;
}

std::string describe_fate(sys::ExitStatus status) {
  if (status.signal != 0) {
    return fmt::format("was killed by {}", sys::signal_name(status.signal));
  }
  return status.code == tenants::exit_status::refused ? "was refused"
                                                      : fmt::format("ended with status {}", status.code);
}

}  // namespace

tenants::State LauncherSet::Entry::unpublished_state() const {
  if (phase == Phase::backoff) {
    return tenants::State::backoff;
  }
  return phase == Phase::ended || phase == Phase::failed ? tenants::State::stopped : tenants::State::queued;
}

void LauncherSet::note_reload_request() {
  for (auto& [name, entry] : entries_) {
    entry.awaits_reload = entry.awaits_reload || entry.phase == Entry::Phase::ended ||
                          entry.phase == Entry::Phase::failed ||
                          (entry.launcher && entry.launcher->is_ending()) || tenants::has_stop_request(name);
  }
}

void LauncherSet::note_reload_refusal() {
  for (auto& [name, entry] : entries_) {
    entry.awaits_reload = false;
  }
}

std::set<tenants::Fingerprints> LauncherSet::accepted_files() const {
  std::set<tenants::Fingerprints> files;
  for (const auto& [name, entry] : entries_) {
    files.insert(entry.spec.fingerprints);
  }
  return files;
}

void LauncherSet::apply(DesiredState desired, const Order& order) {
  reserved_ = std::move(desired.reserved);
  std::map<std::string, DesiredTenant> current;
  for (const auto& [name, entry] : entries_) {
    DesiredTenant& tenant = current[name] = entry.spec;
    tenant.claims = entry.held.value_or(tenant.claims);
    // It may have picked them while the files were being read.
    if (entry.held && entry.spec.picks) {
      reserved_.push_back(tenants::as_neighbour(entry.held->address, entry.held->range, entry.held->ports));
    }
  }
  ReloadPlan plan = plan_reload(std::move(desired), current, order);
  for (Outcome& refusal : plan.refusals) {
    log::write(log::Level::error, refusal.detail, refusal.hint);
    order.report->add(std::move(refusal));
  }
  for (const std::string& name : plan.spared) {
    const std::string reason =
        fmt::format("{} has become empty, which stops nobody", current.at(name).file.parent_path());
    const std::string hint = fmt::format("put its file back, or run ranchshim stop {}", name);
    log_for(name, log::Level::warn, reason, hint);
    order.report->add({name, Outcome::Action::unchanged, reason, hint});
  }
  for (const std::string& name : plan.removed) {
    remove(name, order);
  }
  for (auto& [name, spec] : plan.wanted) {
    const auto [item, is_new] = entries_.try_emplace(name);
    Entry& entry = item->second;
    if (is_new) {
      tenants::set_stop_request(name, false);
    }
    if (entry.launcher && !entry.launcher->is_ending() && !tenants::has_stop_request(name)) {
      apply_to_running(entry, std::move(spec), order);
    } else {
      apply_to_stopped(entry, std::move(spec), order);
    }
  }
  advance();
}

void LauncherSet::remove(const std::string& name, const Order& order) {
  log_for(name, log::Level::info, "its file is gone; stopping it, and keeping its data");
  stop(entries_.at(name));
  entries_.erase(name);
  order.report->add({name, Outcome::Action::stopped, "its file is gone, and its data is kept"});
  if (stopping_.contains(name)) {
    awaiting_stop_.emplace(name, order.report);
  }
}

void LauncherSet::apply_to_running(Entry& entry, DesiredTenant spec, const Order& order) {
  const tenants::Reach reach = tenants::compare(entry.spec.fingerprints, spec.fingerprints).reach;
  if (order.is_all_or_nothing) {
    entry.starts_once_ended = std::exchange(entry.awaits_reload, false) || entry.starts_once_ended;
  }
  if (order.kind == Order::Kind::start) {
    order.report->add({spec.name, Outcome::Action::started, "", "", entry.launcher->pid(),
                       published_status(spec.name).value_or(tenants::Status{}).restarts});
  } else if (order.kind == Order::Kind::reload && reach == tenants::Reach::nothing) {
    entry.spec = std::move(spec);
    order.report->add({entry.spec.name, Outcome::Action::unchanged});
  } else if (!entry.launcher->has_reserved() ||
             (order.kind == Order::Kind::reload && reach == tenants::Reach::launcher)) {
    replace(entry, std::move(spec), order);
  } else {
    hand_over(entry, std::move(spec), order);
  }
}

// Its launcher may still be on its way out.
void LauncherSet::apply_to_stopped(Entry& entry, DesiredTenant spec, const Order& order) {
  const bool is_changed = entry.spec.fingerprints != spec.fingerprints;
  const bool is_due = order.is_all_or_nothing ? std::exchange(entry.awaits_reload, false) || is_changed
                                              : order.kind != Order::Kind::reload;
  entry.spec = std::move(spec);
  const std::string& name = entry.spec.name;
  if (!is_due && (entry.phase == Entry::Phase::ended || entry.launcher || tenants::has_stop_request(name))) {
    order.report->add(
        {name, Outcome::Action::left_stopped, "", fmt::format("ranchshim start {} starts it", name)});
    return;
  }
  tenants::set_stop_request(name, false);
  entry.has_run = entry.has_run && !is_changed;
  await_launcher(entry, order, Outcome::Action::started);
  if (entry.launcher) {
    entry.starts_once_ended = true;
  } else {
    leave_backoff(entry, Entry::Phase::waiting);
  }
}

void LauncherSet::hand_over(Entry& entry, DesiredTenant spec, const Order& order) {
  order.report->expect(spec.name);
  const auto has_launcher = [&entry] { return entry.launcher != nullptr; };
  entry.request.emplace(shared_.loop, spec, order.kind, has_launcher,
                        [this, &entry, spec, order](const Outcome& outcome) {
                          entry.request.reset();
                          if (outcome.action == Outcome::Action::needs_launcher) {
                            replace(entry, spec, order);
                            advance();
                            return;
                          }
                          if (outcome.action == Outcome::Action::refused) {
                            log_for(spec.name, log::Level::error, outcome.detail, outcome.hint);
                          } else {
                            entry.spec = spec;
                          }
                          order.report->add(outcome);
                        });
}

void LauncherSet::replace(Entry& entry, DesiredTenant spec, const Order& order) {
  log_for(spec.name, log::Level::info,
          order.kind == Order::Kind::reload ? "its file has changed; restarting it"
                                            : "restarting it with a new launcher");
  stop(entry);
  entry.spec = std::move(spec);
  entry.request.reset();
  entry.held.reset();
  entry.backoff.reset();
  entry.has_run = entry.starts_once_ended = false;
  await_launcher(entry, order, Outcome::Action::restarted);
  leave_backoff(entry, Entry::Phase::waiting);
}

void LauncherSet::await_launcher(Entry& entry, const Order& order, Outcome::Action action) {
  // A SIGHUP meanwhile must not take the place of a command that waits.
  if (!order.is_all_or_nothing) {
    order.report->expect(entry.spec.name);
    entry.report = order.report;
    entry.reported_action = action;
  }
}

void LauncherSet::report_failure(Entry& entry, const sys::Error& error) {
  if (entry.report) {
    std::exchange(entry.report, nullptr)->add(Outcome::refusal(entry.spec.name, error));
  }
}

void LauncherSet::stop_all() {
  for (auto& [name, entry] : entries_) {
    stop(entry);
  }
  entries_.clear();
}

void LauncherSet::leave_backoff(Entry& entry, Entry::Phase next) {
  entry.phase = next;
  entry.restart_timer.reset();
  entry.backoff_entry.reset();
}

void LauncherSet::keep_down(Entry& entry) {
  log_for(entry.spec.name, log::Level::info,
          fmt::format("stopped on request; ranchshim start {} or SIGHUP starts it again", entry.spec.name));
  leave_backoff(entry, Entry::Phase::ended);
  entry.report.reset();
}

void LauncherSet::stop(Entry& entry) {
  if (entry.launcher) {
    entry.launcher->stop();
    stopping_.emplace(entry.spec.name, std::move(entry.launcher));
  }
}

void LauncherSet::take(const sys::Reaped& child) {
  for (auto& [name, entry] : entries_) {
    if (entry.launcher && entry.launcher->take(child)) {
      if (entry.launcher->outcome()) {
        conclude(entry);
        end_turn(name);
      }
      return;
    }
  }
  for (auto item = stopping_.begin(); item != stopping_.end(); ++item) {
    if (item->second->take(child)) {
      if (item->second->outcome()) {
        const std::string name = stopping_.extract(item).key();
        awaiting_stop_.erase(name);
        end_turn(name);
      }
      return;
    }
  }
}

void LauncherSet::advance() {
  for (auto& [name, entry] : entries_) {
    if (entry.phase == Entry::Phase::waiting && !must_wait(entry.spec)) {
      launch(entry);
    }
  }
}

bool LauncherSet::must_wait(const DesiredTenant& tenant) const {
  return (tenant.picks && picker_) || std::ranges::any_of(stopping_, [&](const auto& item) {
           return compete(tenant, item.second->tenant());
         });
}

void LauncherSet::launch(Entry& entry) {
  const DesiredTenant& spec = entry.spec;
  if (tenants::has_stop_request(spec.name)) {
    keep_down(entry);
    return;
  }
  entry.launched_at = Clock::now();
  try {
    entry.launcher = std::make_unique<LauncherProcess>(
        shared_, spec, spec.picks ? reserved_ : tenants::Neighbours{},
        [this, name = spec.name](const tenants::Status& claims) { on_reserved(name, claims); });
  } catch (const sys::Error& error) {
    log_for(spec.name, log::Level::error, error.what(),
            "raise the limits on processes and open files around ranchshim up, then send it SIGHUP");
    report_failure(entry, error);
    entry.phase = Entry::Phase::failed;
    if (entry.has_run && spec.backoff_max) {
      restart_later(entry, "could not be started");
    }
    return;
  }
  entry.phase = Entry::Phase::launched;
  if (spec.picks) {
    picker_ = spec.name;
    turn_.emplace(shared_.loop, longest_turn, [this, name = spec.name] { end_turn(name); });
  }
}

void LauncherSet::on_reserved(const std::string& name, const tenants::Status& claims) {
  const auto entry = entries_.find(name);
  if (entry != entries_.end()) {
    Entry& started = entry->second;
    started.held = claims;
    if (started.report && started.launcher && started.launcher->has_reserved() &&
        !started.starts_once_ended) {
      const bool is_restart = started.reported_action == Outcome::Action::restarted;
      std::exchange(started.report, nullptr)
          ->add({name, started.reported_action, is_restart ? "with a new launcher" : "", "",
                 started.launcher->pid()});
    }
  }
  if (picker_ == name || (entry != entries_.end() && entry->second.spec.picks)) {
    reserved_.push_back(tenants::as_neighbour(claims.address, claims.range, claims.ports));
    end_turn(name);
  }
}

void LauncherSet::end_turn(const std::string& name) {
  if (picker_ == name) {
    picker_.reset();
    turn_.reset();
  }
  advance();
}

void LauncherSet::conclude(Entry& entry) {
  const std::string& name = entry.spec.name;
  const sys::ExitStatus status = entry.launcher->outcome().value();
  const bool is_intended =
      status.number() == 0 || entry.launcher->stopped_on_request() || tenants::has_stop_request(name);
  const sys::Error fate = entry.launcher->refusal().value_or(
      sys::Error(fmt::format("its launcher {}", describe_fate(status)), "see the messages of ranchshim up"));
  entry.launcher.reset();
  entry.request.reset();
  if (std::exchange(entry.starts_once_ended, false)) {
    entry.phase = Entry::Phase::waiting;
    return;
  }
  report_failure(entry, fate);
  // A launcher restarts its workload itself. Only its own death or failure is ours to mend.
  if (!is_intended && entry.spec.backoff_max && (status.signal != 0 || entry.has_run)) {
    // The tenant of one that was killed may still be dying, with its locks held.
    entry.has_run = true;
    restart_later(entry, describe_fate(status));
    return;
  }
  entry.phase = is_intended ? Entry::Phase::ended : Entry::Phase::failed;
  log_for(name, is_intended ? log::Level::info : log::Level::error,
          fmt::format("its launcher ended with status {}; ranchshim start {} or SIGHUP starts it again",
                      status.number(), name));
}

void LauncherSet::restart_later(Entry& entry, std::string_view fate) {
  if (!entry.backoff) {
    entry.backoff.emplace(entry.spec.backoff_max.value(), std::random_device()());
  }
  const sys::Duration pause =
      entry.backoff->after_run(std::chrono::duration_cast<sys::Duration>(Clock::now() - entry.launched_at));
  log_for(entry.spec.name, log::Level::warn,
          fmt::format("its launcher {}; starting another in {}", fate, sys::to_string(pause)));
  entry.phase = Entry::Phase::backoff;
  entry.restart_timer.emplace(shared_.loop, pause, [this, &entry] {
    leave_backoff(entry, Entry::Phase::waiting);
    advance();
  });
  entry.backoff_entry.emplace(shared_.loop, entry.held.value_or(entry.spec.claims),
                              tenants::Wait{fmt::format("its launcher {}; up will start another", fate),
                                            "see the messages of ranchshim up"},
                              [&entry] { keep_down(entry); });
}

bool LauncherSet::has_failed() const {
  return stopping_.empty() && !entries_.empty() &&
         std::all_of(entries_.begin(), entries_.end(),
                     [](const auto& item) { return item.second.phase == Entry::Phase::failed; });
}

std::vector<tenants::Status> LauncherSet::survey() {
  std::vector<tenants::Status> result;
  for (auto& [name, entry] : entries_) {
    if (!stopping_.contains(name)) {
      result.push_back(status_of(name, entry.launcher.get(), entry.unpublished_state()));
      entry.has_run = entry.has_run || result.back().state == tenants::State::ready;
    }
  }
  for (const auto& [name, launcher] : stopping_) {
    result.push_back(status_of(name, nullptr, tenants::State::stopping));
  }
  return result;
}

}  // namespace ranchshim::shim
