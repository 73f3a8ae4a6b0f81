#include "netns/claims/labels.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <random>

#include "sys/error.h"
#include "sys/files.h"
#include "sys/printable.h"
#include "sys/text.h"

namespace ranchshim::netns {
namespace {

// Launchers of different versions meet here, so these forms must not change:
//   @ranchshim/ADDRESS                     the claim on an address
//   @ranchshim/ids/FIRST                   the claim on a range of user ids
//   @ranchshim/TOKEN/KIND/VALUE/TENANT     a label; KIND is ip, tcp, udp, any or redirect
constexpr std::string_view listed_prefix = " @ranchshim/";

std::optional<sys::Fd> try_bind_name(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length = ("ranchshim/" + name).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  // It never listens, so nobody can connect or send to it.
  sys::Fd holder(sys::check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a local socket"));
  const int result = bind(holder.get(), reinterpret_cast<const sockaddr*>(&address),
                          static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length));
  if (result < 0 && errno == EADDRINUSE) {
    return std::nullopt;
  }
  sys::check(result, "bind the socket @ranchshim/{}", name);
  return holder;
}

}  // namespace

std::optional<sys::Fd> try_claim_address(Address address) {
  return try_bind_name(to_string(address));
}

std::optional<sys::Fd> try_claim_ids(std::uint32_t first) {
  return try_bind_name(fmt::format("ids/{}", first));
}

std::vector<Address> claimed_addresses() {
  const std::string sockets = sys::read_file("/proc/self/net/unix");
  std::vector<Address> addresses;
  for (const std::string_view line : sys::split(sockets, "\n")) {
    const std::size_t start = line.find(listed_prefix);
    try {
      if (start != std::string_view::npos &&
          line.find('/', start + listed_prefix.size()) == std::string_view::npos) {
        addresses.push_back(parse_address(line.substr(start + listed_prefix.size())));
      }
    } catch (const sys::Error&) {
      // Anyone can bind such a name.
    }
  }
  return addresses;
}

std::string describe_tenant(std::string_view name, std::string_view reader) {
  return name == reader ? fmt::format("another tenant that is also called \"{}\"", name)
                        : fmt::format("tenant \"{}\"", name);
}

Labeller::Labeller(std::string tenant)
    : tenant_(std::move(tenant)), token_(fmt::format("{:08x}", std::random_device()())) {}

sys::Fd Labeller::label(Address address) const {
  return put_up("ip", to_string(address));
}

sys::Fd Labeller::label(std::optional<Protocol> protocol, PortRange ports) const {
  return put_up(protocol ? to_string(*protocol) : "any", to_string(ports));
}

sys::Fd Labeller::label_redirect(Port target) const {
  return put_up("redirect", std::to_string(target));
}

std::optional<std::string> Labeller::holder_of(Address address) const {
  return find([&](std::string_view kind, std::string_view value) {
    return kind == "ip" && value == to_string(address);
  });
}

std::optional<std::string> Labeller::holder_of(Protocol protocol, Port port) const {
  return find([&](std::string_view kind, std::string_view value) {
    const auto ends = sys::split(value, "-");
    return (kind == "any" || kind == to_string(protocol)) && ends.size() == 2 &&
           PortRange{sys::parse_number<Port>(ends[0]).value_or(0),
                     sys::parse_number<Port>(ends[1]).value_or(0)}
               .contains(port);
  });
}

std::optional<std::string> Labeller::redirector_to(Port target) const {
  return find([&](std::string_view kind, std::string_view value) {
    return kind == "redirect" && value == std::to_string(target);
  });
}

sys::Fd Labeller::put_up(std::string_view kind, const std::string& value) const {
  // It is up already where we publish one port on two addresses.
  return try_bind_name(fmt::format("{}/{}/{}/{}", token_, kind, value, tenant_)).value_or(sys::Fd());
}

std::optional<std::string> Labeller::find(
    const std::function<bool(std::string_view kind, std::string_view value)>& matches) const {
  const std::string sockets = sys::read_file("/proc/self/net/unix");
  for (const std::string_view line : sys::split(sockets, "\n")) {
    const std::size_t start = line.find(listed_prefix);
    if (start == std::string_view::npos) {
      continue;
    }
    const auto fields = sys::split(line.substr(start + listed_prefix.size()), "/");
    if (fields.size() == 4 && fields[0] != token_ && matches(fields[1], fields[2])) {
      return sys::printable(fields[3]);
    }
  }
  return std::nullopt;
}

}  // namespace ranchshim::netns
