// What `status` and `list` tell of a tenant.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sys/error.h"
#include "tenants/storage/identity.h"

namespace ranchshim::shim {

enum class State { queued, starting, ready, unhealthy, backoff, stopping, stopped };
enum class Cause { exited, signal, oom, start_timeout, unhealthy, stopped };

std::string_view to_string(State state);
std::string_view to_string(Cause cause);

struct Exit {
  int status = 0;
  Cause cause = Cause::exited;
  std::string detail;
  std::string remedy;  // may be empty
  std::string time;    // RFC 3339; empty where nobody was there to see it

  static Exit now(int status, Cause cause, std::string detail, std::string remedy);
  static Exit of_failed_launch(const sys::Error& error);
  static Exit of_killed_launcher();
  [[nodiscard]] bool is_failure() const { return status != 0 && cause != Cause::stopped; }
};

std::string to_json(std::span<const Exit> exits);
std::vector<Exit> parse_exits(std::string_view json);

struct Status {
  std::string name;
  State state = State::stopped;
  std::optional<pid_t> pid;  // of the tenant's init
  std::optional<pid_t> launcher_pid;
  netns::Address address;
  std::string hostname;
  std::string profile;
  sys::Path data_dir;
  std::optional<sys::Path> etcd_dir;  // not kept: see find_etcd
  std::optional<netns::PortRange> range;
  std::vector<netns::Publication> ports;
  std::uint64_t restarts = 0;
  std::optional<Exit> last_exit;

  // Looks at the data directory as it is now.
  void find_etcd();

  // A stopped tenant, as its record has it.
  static Status of(const tenants::Identity& identity, const sys::Path& data_dir);
};

std::string to_json(const Status& status);
std::string to_json(std::span<const Status> statuses);
// The inverse of to_json. `file` is for errors.
Status parse_status(std::string_view json, const sys::Path& file);

// One line for each tenant.
std::string status_table(std::span<const Status> statuses);

}  // namespace ranchshim::shim
