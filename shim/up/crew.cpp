#include "shim/up/crew.h"

#include "shim/exit_status.h"
#include "shim/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;

// A launcher that hangs on its volume holds up the other first starts no longer than this.
constexpr sys::Duration longest_turn = 10s;
constexpr sys::Duration first_backoff = 1s;

std::optional<Status> published_status(const std::string& name) {
  try {
    return read_runtime_status(name);
  } catch (const sys::Error&) {
    return std::nullopt;  // `status` says why
  }
}

// What the launcher has published, where that is in force; else with `state` in place of its own.
Status status_of(const std::string& name, const Launcher* launcher, State state) {
  Status status = published_status(name).value_or(Status{});
  status.name = name;
  if (launcher == nullptr || status.launcher_pid != launcher->pid()) {
    status.state = state;
  }
  return status;
}

}  // namespace

State Crew::Member::unpublished_state() const {
  if (phase == Phase::backoff) {
    return State::backoff;
  }
  return phase == Phase::ended || phase == Phase::failed ? State::stopped : State::queued;
}

void Crew::apply(Roster roster) {
  reserved_ = std::move(roster.reserved);
  for (auto entry = members_.begin(); entry != members_.end();) {
    const auto wanted = roster.tenants.find(entry->first);
    if (wanted != roster.tenants.end() && wanted->second.meaning == entry->second.spec.meaning) {
      ++entry;
      continue;
    }
    log_for(entry->first, log::Level::info,
            wanted == roster.tenants.end() ? "its file is gone; stopping it, and keeping its data"
                                           : "its file has changed; restarting it");
    dismiss(entry->second);
    entry = members_.erase(entry);
  }
  for (auto& [name, spec] : roster.tenants) {
    Member& member = members_[name];
    member.spec = std::move(spec);
    if (!member.launcher) {
      member.phase = Member::Phase::waiting;
      member.revival.reset();
    }
  }
  advance();
}

void Crew::stop_all() {
  for (auto& [name, member] : members_) {
    dismiss(member);
  }
  members_.clear();
}

void Crew::dismiss(Member& member) {
  if (member.launcher) {
    member.launcher->stop();
    leaving_.emplace(member.spec.name, std::move(member.launcher));
  }
}

void Crew::take(const sys::Reaped& child) {
  for (auto& [name, member] : members_) {
    if (member.launcher && member.launcher->take(child)) {
      if (member.launcher->outcome()) {
        conclude(member);
        end_turn(name);
      }
      return;
    }
  }
  for (auto entry = leaving_.begin(); entry != leaving_.end(); ++entry) {
    if (entry->second->take(child)) {
      if (entry->second->outcome()) {
        end_turn(leaving_.extract(entry).key());
      }
      return;
    }
  }
}

void Crew::advance() {
  // A newcomer may have been given the name, ports or data of one that is leaving.
  if (!leaving_.empty()) {
    return;
  }
  for (auto& [name, member] : members_) {
    if (member.phase == Member::Phase::waiting && !(member.spec.picks && picker_)) {
      launch(member);
    }
  }
}

void Crew::launch(Member& member) {
  const TenantSpec& spec = member.spec;
  try {
    member.launcher = std::make_unique<Launcher>(
        shared_, spec, spec.picks ? reserved_ : Neighbours{},
        [this, name = spec.name, data_dir = spec.data_dir] { on_tenancy(name, data_dir); });
  } catch (const sys::Error& error) {
    log_for(spec.name, log::Level::error, error.what(),
            "raise the limits on processes and open files around ranchshim up, then send it SIGHUP");
    member.phase = Member::Phase::failed;
    return;
  }
  member.phase = Member::Phase::launched;
  member.launched_at = Clock::now();
  if (spec.picks) {
    picker_ = spec.name;
    turn_.emplace(shared_.loop, longest_turn, [this, name = spec.name] { end_turn(name); });
  }
}

void Crew::on_tenancy(const std::string& name, const sys::Path& data_dir) {
  const auto member = members_.find(name);
  if (picker_ == name || (member != members_.end() && member->second.spec.picks)) {
    if (const auto identity = tenants::peek_identity(data_dir)) {
      reserved_.push_back(as_neighbour(identity->address, identity->range, identity->ports));
    }
    end_turn(name);
  }
}

void Crew::end_turn(const std::string& name) {
  if (picker_ == name) {
    picker_.reset();
    turn_.reset();
  }
  advance();
}

void Crew::conclude(Member& member) {
  const std::string& name = member.spec.name;
  const sys::ExitStatus status = member.launcher->outcome().value();
  const bool took_tenancy = member.launcher->took_tenancy();
  const bool is_intended = status.number() == 0 || member.launcher->stopped_on_request();
  member.launcher.reset();
  // A launcher restarts its workload itself. Only its own death is ours to mend.
  if (status.signal != 0 && member.spec.backoff_max) {
    revive_later(member, fmt::format("was killed by {}", sys::signal_name(status.signal)));
    return;
  }
  // The tenant of the one that was killed may still be dying, with its locks held.
  if (member.backoff > sys::Duration{} && member.spec.backoff_max && !took_tenancy &&
      status.code == exit_status::refused) {
    revive_later(member, "was refused");
    return;
  }
  member.phase = is_intended ? Member::Phase::ended : Member::Phase::failed;
  log_for(name, is_intended ? log::Level::info : log::Level::error,
          fmt::format("its launcher ended with status {}; SIGHUP starts it again", status.number()));
}

void Crew::revive_later(Member& member, std::string_view fate) {
  const sys::Duration longest = member.spec.backoff_max.value();
  const bool ran_long = Clock::now() - member.launched_at > longest;
  member.backoff = std::min(ran_long ? first_backoff : std::max(member.backoff * 2, first_backoff), longest);
  log_for(member.spec.name, log::Level::warn,
          fmt::format("its launcher {}; starting another in {}", fate, sys::to_string(member.backoff)));
  member.phase = Member::Phase::backoff;
  member.revival.emplace(shared_.loop, member.backoff, [this, &member] {
    member.phase = Member::Phase::waiting;
    advance();
  });
}

bool Crew::has_failed() const {
  return leaving_.empty() && !members_.empty() &&
         std::all_of(members_.begin(), members_.end(),
                     [](const auto& entry) { return entry.second.phase == Member::Phase::failed; });
}

std::vector<Status> Crew::statuses() const {
  std::vector<Status> result;
  for (const auto& [name, member] : members_) {
    if (!leaving_.contains(name)) {
      result.push_back(status_of(name, member.launcher.get(), member.unpublished_state()));
    }
  }
  for (const auto& [name, launcher] : leaving_) {
    result.push_back(status_of(name, nullptr, State::stopping));
  }
  return result;
}

}  // namespace ranchshim::shim
