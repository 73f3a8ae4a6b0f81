// Names in the abstract socket namespace. They belong to a network namespace, need no file, end with their
// process, and anyone can list them (`ss -xa`).
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "netns/address.h"
#include "sys/fd.h"

namespace ranchshim::netns {

// The claim itself. Nothing where someone else has it.
std::optional<sys::Fd> try_claim_address(Address address);
// The same for the range of user ids that starts at `first`.
std::optional<sys::Fd> try_claim_ids(std::uint32_t first);
// The addresses that live launchers hold.
std::vector<Address> claimed_addresses();

// How the tenant `reader` is told of another. Tenants in different containers are often all called "default".
std::string describe_tenant(std::string_view name, std::string_view reader);

// A claim does not say whose it is, so a launcher puts up a label beside it. The label goes up first: whoever
// loses a race can then name the winner.
class Labeller {
 public:
  explicit Labeller(std::string tenant);

  [[nodiscard]] sys::Fd label(Address address) const;
  // With no protocol, for both.
  [[nodiscard]] sys::Fd label(std::optional<Protocol> protocol, PortRange ports) const;
  // For a TCP port that is not the tenant's, though it sends its clients there.
  [[nodiscard]] sys::Fd label_redirect(Port target) const;

  // The tenant of another launcher that has such a label up.
  [[nodiscard]] std::optional<std::string> holder_of(Address address) const;
  [[nodiscard]] std::optional<std::string> holder_of(Protocol protocol, Port port) const;
  [[nodiscard]] std::optional<std::string> redirector_to(Port target) const;

 private:
  [[nodiscard]] sys::Fd put_up(std::string_view kind, const std::string& value) const;
  [[nodiscard]] std::optional<std::string> find(
      const std::function<bool(std::string_view kind, std::string_view value)>& matches) const;

  std::string tenant_;
  std::string token_;  // tells our labels from a namesake's
};

}  // namespace ranchshim::netns
