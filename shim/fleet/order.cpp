#include "shim/fleet/order.h"

#include <algorithm>

#include "shim/launcher/control.h"
#include "shim/runtime/log.h"
#include "sys/files.h"

namespace ranchshim::shim {

OrderReport::~OrderReport() {
  try {
    for (const std::string& name : expected_) {
      outcomes_.push_back(
          Outcome::refusal(name, sys::Error("another request or a stop came before this one was done")));
    }
    std::ranges::stable_sort(outcomes_, {}, &Outcome::name);
    if (caller_) {
      answer(*caller_, message::Result{},
             std::array{sys::make_memory_file("outcomes", encode(outcomes_)).get()});
    }
  } catch (const std::exception& error) {
    log::write(log::Level::warn, error.what());
  }
}

void OrderReport::add(Outcome outcome) {
  expected_.erase(outcome.name);
  outcomes_.push_back(std::move(outcome));
}

void OrderReport::expect(const std::string& name) {
  expected_.insert(name);
}

}  // namespace ranchshim::shim
