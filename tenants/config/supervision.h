// The [health], [lifecycle] and [gate] tables.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "netns/address.h"
#include "sys/path.h"
#include "sys/units.h"
#include "tenants/config/value.h"

namespace ranchshim::tenants {

struct SocketAddress {
  netns::IpAddress address;
  netns::Port port = 0;

  bool operator==(const SocketAddress&) const = default;
};

// "0.0.0.0:9465", "[::1]:9465", or ":9465" for every IPv4 address.
SocketAddress parse_socket_address(std::string_view text);
std::string to_string(const SocketAddress& address);

struct Check {
  enum class Kind { tcp, http, https, command };

  Kind kind = Kind::tcp;
  std::string url{};
  SocketAddress peer{};
  std::string host{};  // as written: a number, or localhost
  std::string target{};
  // As the tenant sees them. With no CA, the server is not verified.
  std::optional<sys::Path> ca_file{};
  std::optional<sys::Path> cert_file{};
  std::optional<sys::Path> key_file{};
  std::vector<std::string> command{};
  // These are for the profiles' own checks.
  std::optional<sys::Path> required_file{};
  std::string listed_kind{};        // the answer must be a Kubernetes list with one of these in it
  bool repairs_crds = false;        // `target` lists them
  std::string target_once_ready{};  // asked for in place of `target`, where any status below 500 passes

  bool operator==(const Check&) const = default;
};

Check parse_check_url(std::string_view url);
// A URL, a command, a table, or false for none.
std::vector<Check> read_checks(const Value& value);
// Without a query or arguments, which may hold secrets.
std::string to_string(const Check& check);

struct HealthConfig {
  std::optional<std::vector<Check>> checks;  // nothing: the profile's
  sys::Duration period = std::chrono::seconds(10);
  sys::Duration timeout = std::chrono::seconds(5);
  std::optional<std::uint32_t> failures;
  sys::Duration start_timeout = std::chrono::minutes(30);
  std::optional<SocketAddress> listen;
};

enum class Restart { never, on_failure, always };
std::string_view to_string(Restart restart);

struct LifecycleConfig {
  std::optional<Restart> restart;
  sys::Duration backoff_max = std::chrono::minutes(5);
  sys::Duration stop_timeout = std::chrono::seconds(25);
};

struct GateConfig {
  std::optional<sys::Path> dir;
  std::optional<std::uint32_t> slots;
  sys::Duration spacing{};
  sys::Duration hold = std::chrono::minutes(3);
  std::optional<bool> checks_memory;  // nothing: under a Kubernetes profile
  std::optional<sys::Bytes> memory_need;
};

// true, false or a size.
void read_gate_memory(const Value& value, GateConfig& gate);

}  // namespace ranchshim::tenants
