#include "shim/launcher/program_share.h"

#include "shim/launcher/program_store.h"
#include "shim/runtime/log.h"
#include "tenants/places.h"

namespace ranchshim::shim {
namespace {

constexpr sys::Duration longest_extraction = std::chrono::minutes(2);

}  // namespace

void ProgramShare::fetch(const std::optional<sys::Path>& k3s, bool keeps_pods, const sys::Callback& on_done) {
  if (!keeps_pods) {
    holds_.clear();
  }
  if (!k3s) {
    programs_.reset();
    on_done();
    return;
  }
  worker_.emplace(loop_, [&](std::span<const sys::Fd>) { return fill_program_store(*k3s); });
  worker_->run({}, [this, on_done](const std::string& key, const std::optional<sys::Error>& error) {
    finish(key, error, on_done);
  });
  deadline_.emplace(loop_, longest_extraction, [this, on_done] {
    finish({}, sys::Error(fmt::format("that has taken over {}", sys::to_string(longest_extraction))),
           on_done);
  });
}

void ProgramShare::cancel() {
  worker_.reset();
  deadline_.reset();
}

void ProgramShare::finish(const std::string& key, std::optional<sys::Error> error,
                          const sys::Callback& on_done) {
  cancel();
  programs_.reset();
  try {
    if (!error) {
      holds_[key] = hold_programs(key);
      programs_ = tenants::describe_extraction(key, sys::Dir::open(tenants::program_store).subdir(key));
    }
  } catch (const sys::Error& failure) {
    error = failure;
  }
  if (error) {
    log::write(log::Level::warn, fmt::format("cannot share the programs of its k3s: {}", error->what()),
               "it extracts its own at each start; to keep those, set kubernetes.share_programs = false");
  }
  on_done();
}

}  // namespace ranchshim::shim
