// Passes a workload's stdout and stderr on to the launcher's, and reads them on the way for the cause of a
// failure. Each stream has a process of its own, so a reader that stalls blocks the workload and nothing
// else.
#pragma once

#include <list>
#include <optional>
#include <vector>

#include "shim/sandbox/init.h"
#include "sys/channel.h"
#include "sys/events.h"
#include "sys/process.h"
#include "tenants/config/config.h"
#include "tenants/distro/signatures.h"

namespace ranchshim::shim {

class OutputRelay {
 public:
  // A terminal is left alone. Streams that are one file share one pipe, which keeps their order. The values
  // of `secrets` are concealed in what is quoted, and must outlive the relay.
  OutputRelay(sys::Loop& loop, const tenants::Environment& secrets);

  [[nodiscard]] const OutputFds& inputs() const { return inputs_; }
  // So far, with the name of each stream.
  [[nodiscard]] std::vector<tenants::SourcedVerdict> verdicts() const;
  // Once the workload is gone. Calls back from the loop when all has been passed on, which may destroy the
  // relay.
  void drain(sys::Callback on_drained);
  // Stops waiting for a reader that has stalled. False where nothing was left to pass on.
  bool abandon();
  // Once drained, for the next start in the same sandbox. The verdicts begin anew.
  void resume();

 private:
  struct Stream {
    int target = -1;
    std::string_view name;
    sys::Fd read_end;
    sys::Fd write_end;
    sys::Fd verdict;  // a file in memory, which the copier writes
    std::optional<sys::Channel> control;
    std::optional<sys::Child> copier;
    std::optional<sys::Watch> watch;
  };

  int add_stream(int target, std::string_view name);
  void start_copier(Stream& stream);
  void on_copier_ended(Stream& stream);
  void report_if_drained();

  sys::Loop& loop_;
  const tenants::Environment& secrets_;
  std::list<Stream> streams_;
  OutputFds inputs_ = inherited_output;
  sys::Callback on_drained_;
  std::optional<sys::Timer> report_;
};

}  // namespace ranchshim::shim
