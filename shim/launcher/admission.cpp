#include "shim/launcher/admission.h"

#include "shim/runtime/log.h"
#include "sys/files.h"
#include "tenants/state/runtime_entry.h"
#include "tenants/state/working_set.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;

// The kernel has no event for memory that has come free.
constexpr sys::Duration between_looks = 1s;
constexpr sys::Duration between_reminders = 5min;
// Each try costs the neighbours a moment's stall, and the tenant most of a start.
constexpr sys::Duration first_back_out_pause = 30s;
constexpr sys::Duration between_saves = 2min;

// A launcher of an older release has no entry at the gate, but one on this host has a status.
void add_from_runtime_dir(const std::string& name_to_skip, std::vector<GateTenant>& others) {
  for (const std::string& name : tenants::runtime_names()) {
    if (name == name_to_skip || std::ranges::find(others, name, &GateTenant::name) != others.end()) {
      continue;
    }
    if (const auto status = tenants::read_runtime_status(name);
        status && status->state == tenants::State::ready) {
      others.push_back({.name = name, .is_ready = true});
    }
  }
}

}  // namespace

Admission::Admission(sys::Loop& loop, const tenants::Config& config, const tenants::GatePolicy& policy,
                     const HeldReservation& held, WaitListener on_wait)
    : loop_(loop),
      held_(held),
      config_(config),
      policy_(policy),
      on_wait_(std::move(on_wait)),
      backoff_(config.lifecycle.backoff_max, std::random_device()(), first_back_out_pause),
      self_{.name = held.reservation().name, .cgroups = held.home().memory_lineage()} {}

void Admission::queue(sys::Callback on_admitted, sys::Bytes held) {
  held_by_pods_ = held;
  on_admitted_ = std::move(on_admitted);
  logged_at_.reset();
  back_out_ ? wait_for_room() : join_line();
}

void Admission::leave() {
  if (ready_at_) {
    save_working_set();
  }
  ready_at_.reset();
  next_look_.reset();
  entry_.reset();
  ticket_.reset();
}

// Out of the line, so that a tenant that needs less is not held up.
void Admission::wait_for_room() {
  ticket_.reset();
  const std::vector<GateTenant> others = other_tenants();
  const auto limit_above = held_.home().memory_above();
  if (back_out_ && (Clock::now() >= back_out_->until || others.size() < back_out_->others ||
                    (back_out_->limit_above && (!limit_above || limit_above > back_out_->limit_above)))) {
    back_out_.reset();
  }
  const auto wait = back_out_ ? back_out_->wait : others.empty() ? std::nullopt : find_obstacle(others);
  if (!wait) {
    join_line();
    return;
  }
  report(*wait);
  next_look_.emplace(loop_, between_looks, [this] { wait_for_room(); });
}

void Admission::join_line() {
  ticket_.emplace(loop_, policy_,
                  GateTicket::Listener{
                      [this](std::size_t slots_in_use) { return try_to_admit(slots_in_use); }, on_admitted_});
}

bool Admission::try_to_admit(std::size_t slots_in_use) {
  admitted_with_ = peak_ = {};
  if (policy_.checks_memory) {
    admitted_with_ = need().bytes;
    std::vector<GateTenant> others = other_tenants();
    // A slot with no entry is an older launcher's. Its tenant is most likely one like ours.
    for (auto known = static_cast<std::size_t>(std::ranges::count(others, false, &GateTenant::is_ready));
         known < slots_in_use; ++known) {
      others.push_back({.yet_to_take = admitted_with_});
    }
    if (const auto wait = find_obstacle(others); wait && others.empty()) {
      log::write(log::Level::warn,
                 fmt::format("starting, as no other tenant runs here, though {}", wait->detail),
                 "add memory to the node");
    } else if (wait) {
      report(*wait);
      next_look_.emplace(loop_, between_looks, [this] { wait_for_room(); });
      return false;
    }
  }
  self_.is_ready = false;
  self_.yet_to_take = admitted_with_;
  entry_ = std::make_unique<GateEntry>(policy_.dir, self_);
  return true;
}

std::optional<tenants::Wait> Admission::find_obstacle(const std::vector<GateTenant>& others) const {
  tenants::MemoryNeed rest = need();
  rest.bytes.count -= std::min(rest.bytes, held_by_pods_).count;
  return find_shortage(rest, {available_memory(), held_.home().memory_limits()}, others);
}

std::vector<GateTenant> Admission::other_tenants() const {
  std::vector<GateTenant> others = read_gate_tenants(policy_.dir, entry_.get());
  add_from_runtime_dir(self_.name, others);
  return others;
}

tenants::MemoryNeed Admission::need() const {
  return tenants::memory_need(config_, held_.reservation(),
                              tenants::RunLimits::under(held_.home(), config_.resources).ceiling.memory);
}

void Admission::report(const tenants::Wait& wait) {
  on_wait_(wait);
  if (!logged_at_ || Clock::now() - *logged_at_ >= between_reminders) {
    logged_at_ = Clock::now();
    log::write(log::Level::warn, fmt::format("waiting for memory: {}", wait.detail),
               config_.origins.locate(wait.remedy, "gate.memory"));
  }
}

void Admission::restore() {
  if (ticket_) {
    ticket_->restore();
  }
  if (entry_ && !entry_->is_in_place()) {
    sys::make_directories(policy_.dir, 0700);
    entry_ = std::make_unique<GateEntry>(policy_.dir, self_);
  }
}

void Admission::note_ready() {
  ready_at_ = Clock::now();
  self_.is_ready = true;
  publish();
  backoff_.reset();
  save_working_set();
}

void Admission::note_working_set(sys::Bytes working_set) {
  peak_ = std::max(peak_, working_set);
  const bool has_settled = ready_at_ && Clock::now() - *ready_at_ >= settling_time;
  const sys::Bytes yet_to_take{
      has_settled ? 0 : admitted_with_.count - std::min(working_set, admitted_with_).count};
  if (std::exchange(self_.yet_to_take, yet_to_take) != yet_to_take) {
    publish();
  }
  if (ready_at_ && Clock::now() - saved_at_ >= between_saves) {
    save_working_set_in_background();
  }
}

bool Admission::should_back_out(const Thrash& thrash) {
  if (!policy_.checks_memory || ready_at_ || thrash.is_at_tenant_limit()) {
    return false;
  }
  const std::vector<GateTenant> others = other_tenants();
  const auto at_risk = std::ranges::count_if(others, [&](const GateTenant& other) {
    return other.is_ready && (!thrash.limit || other.may_be_under(thrash.limit->cgroup));
  });
  if (at_risk == 0) {
    return false;
  }
  const sys::Duration pause = backoff_.after_run({});
  back_out_ = {
      .wait = {fmt::format(
                   "it backed out for {} ready tenant{} when it held {} and {}; it tries again after {}s",
                   at_risk, at_risk == 1 ? "" : "s", in_mebibytes(peak_), describe(thrash),
                   std::chrono::ceil<std::chrono::seconds>(pause).count()),
               fmt::format("{}; to start regardless, set gate.memory = false", remedy_for(thrash))},
      .until = Clock::now() + pause,
      .others = others.size(),
      .limit_above = held_.home().memory_above()};
  return true;
}

void Admission::publish() const {
  try {
    if (entry_) {
      entry_->publish(self_);
    }
  } catch (const sys::Error& error) {
    log::debug("{}", error.what());
  }
}

// The tenant's volume may hang while the tenant runs.
void Admission::save_working_set_in_background() try {
  saved_at_ = Clock::now();
  if (saver_) {
    return;
  }
  saver_.emplace(loop_, [this](std::span<const sys::Fd> folder) {
    tenants::save_working_set(sys::Dir::open(folder.front().proc_path()), peak_);
    return std::string();
  });
  saver_->run(std::array{held_.data_dir().state_dir().fd()},
              [this](const std::string&, const std::optional<sys::Error>&) { saver_.reset(); });
  peak_ = {};
} catch (const sys::Error& error) {
  saver_.reset();
  log::debug("{}", error.what());
}

void Admission::save_working_set() {
  saver_.reset();
  saved_at_ = Clock::now();
  try {
    if (peak_.count > 0) {
      tenants::save_working_set(held_.data_dir().state_dir(), std::exchange(peak_, {}));
    }
  } catch (const sys::Error& error) {
    log::debug("{}", error.what());
  }
}

}  // namespace ranchshim::shim
