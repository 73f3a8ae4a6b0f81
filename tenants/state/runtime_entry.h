// A tenant's folder in the runtime directory: the lock on its name, its status and its control socket.
// The status outlives the launcher; a second lock tells whether it is still true.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/channel.h"
#include "sys/lock.h"
#include "tenants/state/status.h"

namespace ranchshim::tenants {

// Where live state is kept: $RANCHSHIM_RUNTIME_DIR, or the default.
sys::Path runtime_dir();

// The launcher's side.
class RuntimeEntry {
 public:
  // Refuses a name that a live launcher holds.
  explicit RuntimeEntry(const std::string& name);
  RuntimeEntry(const RuntimeEntry&) = delete;
  RuntimeEntry& operator=(const RuntimeEntry&) = delete;
  // A tenant that never had a status leaves no folder.
  ~RuntimeEntry();

  [[nodiscard]] int control_socket() const { return control_.get(); }
  void publish(const Status& status) const;
  // False once the folder, or any file in it, has been deleted or moved.
  [[nodiscard]] bool is_in_place() const;
  // Makes it anew, with another control socket and no status.
  void restore();
  [[nodiscard]] sys::Path status_path() const;

 private:
  sys::Dir dir_;
  std::optional<sys::FileLock> lock_;
  std::optional<sys::FileLock> live_;
  sys::Fd control_;
};

// The other commands' side.
std::vector<std::string> runtime_names();
std::optional<Status> read_runtime_status(const std::string& name);
// Nothing where the tenant is not running.
std::optional<sys::Channel> connect_to_launcher(const std::string& name);
// A note for `up`, which outlasts a launcher that is killed or refused before it has heard the request.
void set_stop_request(const std::string& name, bool is_requested);
bool has_stop_request(const std::string& name);
// Deletes the folder, if it is that of a stopped tenant with this data directory.
void forget_tenant(const std::string& name, const sys::Path& data_dir);

}  // namespace ranchshim::tenants
