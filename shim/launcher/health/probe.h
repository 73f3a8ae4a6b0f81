// One attempt at one health check, made inside the tenant. Its end abandons the attempt.
#pragma once

#include <optional>
#include <string>

#include "shim/runtime/worker_process.h"
#include "shim/sandbox/sandbox.h"

namespace ranchshim::shim {

struct ProbeResult {
  enum class Outcome {
    passed,
    failed,
    not_made,  // the launcher lacked the means, which says nothing about the tenant
  };

  Outcome outcome = Outcome::passed;
  std::string reason{};
};

class Probe {
 public:
  // It is called once, never from the constructor.
  using Completion = std::function<void(const ProbeResult&)>;

  // `requester` makes the check's requests. It is started if need be, and left for the next attempt.
  Probe(sys::Loop& loop, const Sandbox& sandbox, const tenants::Check& check, sys::Duration timeout,
        std::optional<WorkerProcess>& requester, Completion on_done);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe();

 private:
  void start_request(sys::Loop& loop, const Sandbox& sandbox, const tenants::Check& check);
  void start_command(sys::Loop& loop, const Sandbox& sandbox, const tenants::Check& check);
  void read_command_result();
  void abandon_request();
  void finish(const ProbeResult& result);

  std::optional<WorkerProcess>& requester_;
  Completion on_done_;
  std::optional<sys::Timer> deadline_;
  std::optional<sys::Channel> session_;
  std::optional<sys::Watch> session_watch_;
};

}  // namespace ranchshim::shim
