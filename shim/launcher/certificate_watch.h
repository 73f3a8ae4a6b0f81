// Warns of a tenant's certificates that are out of date or soon will be, and knows the soonest expiry.
// OpenSSL runs in a worker process, so it costs the launcher neither time nor memory.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "shim/runtime/worker_process.h"
#include "sys/path.h"

namespace ranchshim::shim {

class CertificateWatch {
 public:
  CertificateWatch(sys::Loop& loop, sys::Path data_dir) : loop_(loop), data_dir_(std::move(data_dir)) {}

  // Scans now, and then hourly until pause(). `init` is the running tenant's.
  void scan(pid_t init);
  // The same, but the workload's first moments go first.
  void scan_soon(pid_t init);
  void pause();

  // In seconds since 1970. Nothing until a scan has found a certificate.
  [[nodiscard]] std::optional<std::int64_t> soonest_expiry() const { return soonest_expiry_; }

 private:
  void take(std::string_view summary);

  sys::Loop& loop_;
  sys::Path data_dir_;
  std::optional<WorkerProcess> worker_;
  std::optional<sys::Timer> next_scan_;
  std::optional<std::int64_t> soonest_expiry_;
  std::string last_warning_;
};

}  // namespace ranchshim::shim
