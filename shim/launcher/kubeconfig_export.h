// Copies the admin kubeconfig to the container's volume on the settings directory, where k3s alone would
// have written it. The tenant has a directory of its own there, so that it never meets an old kubeconfig.
#pragma once

#include <optional>
#include <string>

#include "sys/events.h"
#include "tenants/distro/specify.h"

namespace ranchshim::shim {

class KubeconfigExport {
 public:
  // For a run whose workload has started.
  KubeconfigExport(sys::Loop& loop, const tenants::ExportedFile& file, pid_t init);

  // So that a tenant which is ready has its kubeconfig out.
  void note_ready();

 private:
  struct Copy {
    std::string text;
    mode_t mode;
    bool operator==(const Copy&) const = default;
  };

  void poll();
  [[nodiscard]] std::optional<Copy> read() const;

  sys::Loop& loop_;
  const tenants::ExportedFile& file_;
  pid_t init_;
  bool is_ready_ = false;
  std::optional<Copy> written_;
  std::optional<sys::Timer> timer_;
};

}  // namespace ranchshim::shim
