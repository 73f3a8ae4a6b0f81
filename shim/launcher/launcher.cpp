#include "shim/launcher/launcher.h"

#include "shim/launcher/control.h"
#include "shim/launcher/drift_watch.h"
#include "shim/launcher/reconfigurer.h"
#include "shim/launcher/supervisor.h"
#include "shim/runtime/log.h"
#include "sys/text.h"

namespace ranchshim::shim {
namespace {

class Launcher {
 public:
  Launcher(sys::Loop& loop, ConfigSource source, const tenants::Config& config, const tenants::Host& host,
           HeldReservation& held, sys::Fd signals)
      : loop_(loop),
        host_(host),
        held_(held),
        supervisor_(loop, config, host, held, std::move(signals)),
        reconfigurer_(supervisor_, std::move(source), host, held),
        drift_(loop, held, supervisor_.policy().gate.dir, [this] { check_drift(); }) {
    serve_commands();
  }

  Ending run() { return supervisor_.supervise(); }

 private:
  void serve_commands() {
    control_.emplace(loop_, held_.entry().control_socket(),
                     [this](Delivery& request, sys::Channel& caller) { serve(request, caller); });
  }

  void serve(const Delivery& request, sys::Channel& caller) {
    const Message& order = request.message;
    const std::vector<sys::Fd>& fds = request.fds;
    if (std::holds_alternative<message::Exec>(order) && fds.size() == 3) {
      running_sandbox().exec(order, std::array{fds[0].get(), fds[1].get(), fds[2].get()}, caller);
    } else if (std::holds_alternative<message::Stop>(order)) {
      answer_by_exiting(caller);
      supervisor_.stop(SIGTERM);
    } else if (std::holds_alternative<message::Hold>(order)) {
      supervisor_.hold(caller);
    } else if (std::holds_alternative<message::Freeze>(order)) {
      supervisor_.freeze(caller);
    } else if (const auto* backup = std::get_if<message::BackedUp>(&order)) {
      supervisor_.reporter().note_backup(sys::parse_number<std::time_t>(backup->time).value_or(0));
    } else if (std::holds_alternative<message::Measure>(order)) {
      answer(caller, message::Result{render(supervisor_.reporter().present_metrics())});
    } else if (const auto* update = std::get_if<message::Update>(&order)) {
      answer(caller, message::Result{reconfigurer_.update(update->assignments)});
    } else if (const auto* change = std::get_if<message::Reconfigure>(&order)) {
      reconfigurer_.reconfigure(
          change->kind,
          fds.empty() ? std::nullopt : std::optional(sys::read_all(fds[0].get(), "the tenant file")), caller);
    }
  }

  [[nodiscard]] const Sandbox& running_sandbox() const {
    if (supervisor_.sandbox() == nullptr) {
      throw sys::Error(fmt::format("tenant \"{}\" is not running: its state is {}", held_.reservation().name,
                                   to_string(supervisor_.state())),
                       "wait until it has started");
    }
    return supervisor_.sandbox()->sandbox();
  }

  void check_drift() {
    supervisor_.reporter().note_outage(Outage::data, drift_.find_moved_data());
    if (!control_ || !held_.entry().is_in_place()) {
      control_.reset();
      held_.entry().restore();
      serve_commands();
      supervisor_.reporter().publish();
      log::write(log::Level::warn,
                 fmt::format("its folder in {} was deleted; it is back", host_.runtime_dir));
    }
    supervisor_.admission().restore();
    if (RelayedSandbox* const relayed = supervisor_.sandbox()) {
      relayed->sandbox().check_mounts();
      if (!supervisor_.config().network.dns) {
        relayed->use_resolvers(tenants::read_resolv_conf().servers);
      }
    }
  }

  sys::Loop& loop_;
  const tenants::Host& host_;
  HeldReservation& held_;
  Supervisor supervisor_;
  Reconfigurer reconfigurer_;
  DriftWatch drift_;
  std::optional<ControlServer> control_;
};

}  // namespace

Ending run_launcher(sys::Loop& loop, ConfigSource source, const tenants::Config& config,
                    const tenants::Host& host, HeldReservation& held, sys::Fd signals) {
  return Launcher(loop, std::move(source), config, host, held, std::move(signals)).run();
}

}  // namespace ranchshim::shim
