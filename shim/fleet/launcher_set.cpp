#include "shim/fleet/launcher_set.h"

#include <random>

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

void LauncherSet::apply(DesiredState desired) {
  reserved_ = std::move(desired.reserved);
  for (auto item = entries_.begin(); item != entries_.end();) {
    // It may have picked them while the files were being read.
    if (const auto& held = item->second.held; held && item->second.spec.picks) {
      reserved_.push_back(tenants::as_neighbour(held->address, held->range, held->ports));
    }
    const auto wanted = desired.tenants.find(item->first);
    if (wanted != desired.tenants.end() && wanted->second.fingerprint == item->second.spec.fingerprint) {
      ++item;
      continue;
    }
    log_for(item->first, log::Level::info,
            wanted == desired.tenants.end() ? "its file is gone; stopping it, and keeping its data"
                                            : "its file has changed; restarting it");
    stop(item->second);
    item = entries_.erase(item);
  }
  for (auto& [name, spec] : desired.tenants) {
    const auto [item, is_new] = entries_.try_emplace(name);
    Entry& entry = item->second;
    entry.spec = std::move(spec);
    const bool is_due = std::exchange(entry.awaits_reload, false) || is_new;
    if (is_due) {
      tenants::set_stop_request(name, false);
    }
    if (entry.launcher) {
      entry.starts_once_ended = entry.starts_once_ended || is_due;
    } else if (is_due || entry.phase != Entry::Phase::ended) {
      leave_backoff(entry, Entry::Phase::waiting);
    }
  }
  advance();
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
  log_for(entry.spec.name, log::Level::info, "stopped on request; SIGHUP starts it again");
  leave_backoff(entry, Entry::Phase::ended);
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
        end_turn(stopping_.extract(item).key());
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
    entry->second.held = claims;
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
  entry.launcher.reset();
  if (std::exchange(entry.starts_once_ended, false)) {
    entry.phase = Entry::Phase::waiting;
    return;
  }
  // A launcher restarts its workload itself. Only its own death or failure is ours to mend.
  if (!is_intended && entry.spec.backoff_max && (status.signal != 0 || entry.has_run)) {
    // The tenant of one that was killed may still be dying, with its locks held.
    entry.has_run = true;
    restart_later(entry, describe_fate(status));
    return;
  }
  entry.phase = is_intended ? Entry::Phase::ended : Entry::Phase::failed;
  log_for(name, is_intended ? log::Level::info : log::Level::error,
          fmt::format("its launcher ended with status {}; SIGHUP starts it again", status.number()));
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
