// What `status` and `list` tell of a tenant.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenants/state/exit.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

enum class State { queued, starting, ready, unhealthy, backoff, stopping, stopped };

std::string_view to_string(State state);

std::string to_json(std::span<const Exit> exits);
std::vector<Exit> parse_exits(std::string_view json);

// Why a tenant is not ready.
struct Wait {
  std::string detail;
  std::string remedy;  // may be empty

  bool operator==(const Wait&) const = default;
};

struct Status {
  std::string name;
  State state = State::stopped;
  std::optional<pid_t> pid;  // of the tenant's init
  std::optional<pid_t> launcher_pid;
  netns::Address address;
  std::string hostname;
  std::string profile;
  sys::Path data_dir;
  // These two are not kept: a command looks them up.
  std::optional<sys::Path> etcd_dir;
  std::optional<std::string> version;
  std::optional<netns::PortRange> range;
  std::vector<netns::Publication> ports;
  std::uint64_t restarts = 0;
  std::optional<Exit> last_exit;
  std::optional<Wait> waiting;

  // A stopped tenant, as its record has it.
  static Status of(const Identity& identity, const sys::Path& data_dir);
};

std::string to_json(const Status& status);
std::string to_json(std::span<const Status> statuses);
// The inverse of to_json. `file` is for errors.
Status parse_status(std::string_view json, const sys::Path& file);

}  // namespace ranchshim::tenants
