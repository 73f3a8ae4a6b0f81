#include "shim/launcher/reporter.h"

#include <unistd.h>

#include "shim/runtime/log.h"
#include "shim/runtime/notify.h"
#include "sys/printable.h"
#include "tenants/distro/secrets.h"
#include "tenants/state/disk_quota.h"
#include "tenants/state/last_backup.h"

namespace ranchshim::shim {

Reporter::Reporter(sys::Loop& loop, HeldReservation& held, Subject subject)
    : loop_(loop),
      held_(held),
      lifecycle_(subject.lifecycle),
      run_(subject.run),
      idle_(subject.idle),
      exits_(held.data_dir().state_dir()),
      status_(tenants::Status::of(held.identity(), held.reservation().storage.data_dir)),
      certificates_(loop, status_.data_dir) {
  status_.launcher_pid = ::getpid();
  status_.last_exit = exits_.last();
  metrics_.tenant = status_.name;
  if (const auto& last = status_.last_exit; last && last->is_failure()) {
    log::write(log::Level::info, fmt::format("the last run ended badly: {}", last->detail), last->remedy);
  }
  metrics_.last_backup = tenants::peek_last_backup(status_.data_dir);
  serve_pages();
}

void Reporter::serve_pages() {
  if (held_.health_socket()) {
    http_server_.emplace(loop_, held_.health_socket().get(),
                         [this](std::string_view path) { return page(path); });
  }
}

void Reporter::listen_at(const std::optional<tenants::SocketAddress>& address) {
  sys::Fd socket = address ? listen_on(*address) : sys::Fd();
  http_server_.reset();
  held_.replace_health_socket(std::move(socket));
  serve_pages();
}

const RelayedSandbox* Reporter::relayed() const {
  if (run_) {
    return &run_->relayed();
  }
  return idle_ ? &idle_->relayed() : nullptr;
}

Reporter::~Reporter() {
  status_.state = tenants::State::stopped;
  status_.pid = status_.launcher_pid = std::nullopt;
  status_.waiting.reset();
  publish();
}

void Reporter::note_state() {
  const tenants::State state = lifecycle_.state();
  const Seconds spent = Clock::now() - std::exchange(state_since_, Clock::now());
  if (status_.state == tenants::State::queued && state == tenants::State::starting) {
    metrics_.time_queued = spent;
  } else if (state == tenants::State::ready) {
    metrics_.time_to_ready = spent;
    if (!run_->spec().health.checks.empty()) {
      log::info("ready after {:.1f}s", spent.count());
    }
  }
  status_.state = state;
  status_.waiting.reset();
  status_.pid = relayed() != nullptr ? std::optional(relayed()->sandbox().pid()) : std::nullopt;
  publish();
  notify_systemd(
      fmt::format("{}STATUS={}", state == tenants::State::ready ? "READY=1\n" : "", to_string(state)));
  // A start makes and renews certificates. With no check to wait for, the start's own scan is as recent.
  if (state == tenants::State::ready && !run_->spec().health.checks.empty()) {
    certificates_.scan(run_->sandbox().pid());
  }
}

void Reporter::note_wait(const tenants::Wait& wait) {
  if (std::exchange(status_.waiting, wait) != wait) {
    publish();
    notify_systemd(fmt::format("STATUS={}: {}", to_string(status_.state), sys::printable(wait.detail)));
  }
}

void Reporter::note_outage(Outage kind, const std::optional<sys::Error>& outage) {
  if (!outage && outages_.erase(kind) > 0) {
    log::write(log::Level::info,
               kind == Outage::data ? "its data directory is back" : "clients can reach the tenant again");
  } else if (outage && outages_[kind].detail != outage->what()) {
    outages_[kind] = {outage->what(), outage->hint()};
    log::warn(*outage);
  } else {
    return;
  }
  publish();
}

void Reporter::note_start() {
  exits_.begin_run();
  log::info("started at {}", to_string(status_.address));
  certificates_.scan_soon(run_->sandbox().pid());
}

void Reporter::note_exit(tenants::Exit exit) {
  exit.detail = tenants::hide_secrets(exit.detail);
  certificates_.pause();
  status_.last_exit = exit;
  if (const auto failure = exits_.end_run(exit)) {
    log::warn(*failure);
  }
  tenants::write_termination_log(exit);
}

void Reporter::note_sandbox_end(const Sandbox& sandbox) {
  outages_.erase(Outage::network);
  status_.pid.reset();
  try {
    if (!lifecycle_.is_leaving()) {
      metrics_.consumption.add(sandbox.usage(), sandbox.network().traffic());
      metrics_.consumption.usage.memory = {};
    }
  } catch (const sys::Error& error) {
    log::warn(error);
  }
}

void Reporter::note_restart() {
  ++status_.restarts;
  ++metrics_.restarts[status_.last_exit.value().cause];
}

tenants::Status Reporter::shown_status() const {
  tenants::Status status = status_;
  if (is_cut_off()) {
    status.state = tenants::State::unhealthy;
    status.waiting = outages_.begin()->second;
  }
  return status;
}

void Reporter::publish() noexcept {
  try {
    held_.entry().publish(shown_status());
  } catch (const sys::Error& error) {
    log::warn(error);
  }
}

bool Reporter::in_crash_loop() const {
  return lifecycle_.in_crash_loop(run_ ? run_->ready_for() : sys::Duration{});
}

Metrics Reporter::present_metrics() const {
  Metrics metrics = metrics_;
  metrics.state = shown_status().state;
  metrics.in_crash_loop = in_crash_loop();
  metrics.certificate_expiry = certificates_.soonest_expiry();
  if (status_.state == tenants::State::queued) {
    metrics.time_queued = Clock::now() - state_since_;
  }
  if (relayed() == nullptr) {
    return metrics;
  }
  const Sandbox& sandbox = relayed()->sandbox();
  const tenants::RunSpec& spec = relayed()->spec();
  metrics.limits = sandbox.limits();
  metrics.max_connections = spec.network.max_connections;
  metrics.working_set = sandbox.tree().load().memory.working_set;
  metrics.consumption.add(sandbox.usage(), sandbox.network().traffic());
  const sys::Dir& root = held_.data_dir().root();
  if (const auto project = spec.mounts.disk_limit ? tenants::find_project(root) : std::nullopt) {
    metrics.disk = sys::read_quota(root, *project);
  }
  return metrics;
}

Page Reporter::page(std::string_view path) const {
  const tenants::State state = status_.state;
  const std::string words =
      fmt::format("{}{}\n", to_string(state), in_crash_loop() ? ", in a crash loop" : "");
  if (path == "/livez") {
    return {state == tenants::State::unhealthy || state == tenants::State::backoff || in_crash_loop() ? 503U
                                                                                                      : 200U,
            words};
  }
  if (path == "/readyz" && is_cut_off()) {
    return {503, sys::printable(outages_.begin()->second.detail) + '\n'};
  }
  if (path == "/readyz") {
    return {state == tenants::State::ready ? 200U : 503U, words};
  }
  if (path != "/metrics") {
    return {404, "there are /livez, /readyz and /metrics\n"};
  }
  try {
    return {200, render(present_metrics()), "text/plain; version=0.0.4; charset=utf-8"};
  } catch (const sys::Error& error) {
    return {500, fmt::format("{}\n", error.what())};
  }
}

}  // namespace ranchshim::shim
