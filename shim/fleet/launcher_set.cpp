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

}  // namespace

tenants::State LauncherSet::Entry::unpublished_state() const {
  if (phase == Phase::backoff) {
    return tenants::State::backoff;
  }
  return phase == Phase::ended || phase == Phase::failed ? tenants::State::stopped : tenants::State::queued;
}

void LauncherSet::apply(DesiredState desired) {
  reserved_ = std::move(desired.reserved);
  for (auto item = entries_.begin(); item != entries_.end();) {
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
    Entry& entry = entries_[name];
    entry.spec = std::move(spec);
    if (!entry.launcher) {
      entry.phase = Entry::Phase::waiting;
      entry.restart_timer.reset();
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
  // A newcomer may have been given the name, ports or data of one that is leaving.
  if (!stopping_.empty()) {
    return;
  }
  for (auto& [name, entry] : entries_) {
    if (entry.phase == Entry::Phase::waiting && !(entry.spec.picks && picker_)) {
      launch(entry);
    }
  }
}

void LauncherSet::launch(Entry& entry) {
  const DesiredTenant& spec = entry.spec;
  try {
    entry.launcher = std::make_unique<LauncherProcess>(
        shared_, spec, spec.picks ? reserved_ : tenants::Neighbours{},
        [this, name = spec.name, data_dir = spec.data_dir] { on_reserved(name, data_dir); });
  } catch (const sys::Error& error) {
    log_for(spec.name, log::Level::error, error.what(),
            "raise the limits on processes and open files around ranchshim up, then send it SIGHUP");
    entry.phase = Entry::Phase::failed;
    return;
  }
  entry.phase = Entry::Phase::launched;
  entry.launched_at = Clock::now();
  if (spec.picks) {
    picker_ = spec.name;
    turn_.emplace(shared_.loop, longest_turn, [this, name = spec.name] { end_turn(name); });
  }
}

void LauncherSet::on_reserved(const std::string& name, const sys::Path& data_dir) {
  const auto entry = entries_.find(name);
  if (picker_ == name || (entry != entries_.end() && entry->second.spec.picks)) {
    if (const auto identity = tenants::peek_identity(data_dir)) {
      reserved_.push_back(tenants::as_neighbour(identity->address, identity->range, identity->ports));
    }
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
  const bool has_reserved = entry.launcher->has_reserved();
  const bool is_intended = status.number() == 0 || entry.launcher->stopped_on_request();
  entry.launcher.reset();
  // A launcher restarts its workload itself. Only its own death is ours to mend.
  if (status.signal != 0 && entry.spec.backoff_max) {
    restart_later(entry, fmt::format("was killed by {}", sys::signal_name(status.signal)));
    return;
  }
  // The tenant of the one that was killed may still be dying, with its locks held.
  if (entry.backoff && entry.spec.backoff_max && !has_reserved &&
      status.code == tenants::exit_status::refused) {
    restart_later(entry, "was refused");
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
    entry.phase = Entry::Phase::waiting;
    advance();
  });
}

bool LauncherSet::has_failed() const {
  return stopping_.empty() && !entries_.empty() &&
         std::all_of(entries_.begin(), entries_.end(),
                     [](const auto& item) { return item.second.phase == Entry::Phase::failed; });
}

std::vector<tenants::Status> LauncherSet::statuses() const {
  std::vector<tenants::Status> result;
  for (const auto& [name, entry] : entries_) {
    if (!stopping_.contains(name)) {
      result.push_back(status_of(name, entry.launcher.get(), entry.unpublished_state()));
    }
  }
  for (const auto& [name, launcher] : stopping_) {
    result.push_back(status_of(name, nullptr, tenants::State::stopping));
  }
  return result;
}

}  // namespace ranchshim::shim
