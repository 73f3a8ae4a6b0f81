#include "shim/fleet/backoff_entry.h"

#include "shim/fleet/launcher_process.h"

namespace ranchshim::shim {

BackoffEntry::BackoffEntry(sys::Loop& loop, tenants::Status claims, tenants::Wait reason,
                           sys::Callback on_stop)
    : loop_(loop), claims_(std::move(claims)), reason_(std::move(reason)), on_stop_(std::move(on_stop)) {
  keep_held();
}

// The killed launcher's children may hold the entry a moment longer, and the runtime directory may be wiped.
void BackoffEntry::keep_held() {
  try {
    // Any other state is ours or another launcher's, and to try the lock then would block.
    if (auto last = tenants::read_runtime_status(claims_.name);
        !last || last->state == tenants::State::stopped) {
      hold(last && last->data_dir == claims_.data_dir ? std::move(*last) : claims_);
    }
  } catch (const sys::Error& error) {
    log_for(claims_.name, log::Level::debug, fmt::format("cannot show its back-off: {}", error.what()));
  }
  next_look_.emplace(loop_, std::chrono::seconds(1), [this] { keep_held(); });
}

void BackoffEntry::hold(tenants::Status status) {
  control_.reset();
  entry_.emplace(claims_.name);
  control_.emplace(loop_, entry_->control_socket(),
                   [this](Delivery& request, sys::Channel& caller) { serve(request, caller); });
  status.state = tenants::State::backoff;
  status.waiting = reason_;
  entry_->publish(status);
}

// A backup's Hold gets no answer. The backup then locks the data itself, as that of a stopped tenant.
void BackoffEntry::serve(const Delivery& request, sys::Channel& caller) {
  if (std::holds_alternative<message::Exec>(request.message)) {
    throw sys::Error(fmt::format("tenant \"{}\" is not running: its state is backoff", claims_.name),
                     "wait until it has started");
  }
  if (std::holds_alternative<message::Stop>(request.message)) {
    callers_.push_back(std::move(caller));
    // Not from here: the control server may not be destroyed by its own handler.
    stop_.emplace(loop_, sys::Duration{}, on_stop_);
  }
}

}  // namespace ranchshim::shim
