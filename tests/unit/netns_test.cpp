#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "netns/allocation.h"
#include "netns/relay/limits.h"
#include "netns/resolv_conf.h"
#include "tests/unit/scratch.h"

namespace ranchshim::netns {
namespace {

using Catch::Contains;
using test::error_of;

Publication tcp(const std::string& name, Port port, std::optional<Port> host_port = {}) {
  return {name, Protocol::tcp, port, host_port};
}

std::vector<Port> host_ports(const std::vector<Publication>& publications, std::optional<PortRange> range) {
  std::vector<Port> ports;
  for (const Publication& publication : assign_host_ports(publications, range)) {
    ports.push_back(publication.host_port.value());
  }
  return ports;
}

std::string for_tenant(std::string_view outer) {
  return tenant_resolv_conf(parse_resolv_conf(outer));
}

TEST_CASE("addresses, subnets and ranges are read as people write them") {
  CHECK(parse_address(" 198.18.7.3 ") == Address::of(198, 18, 7, 3));
  CHECK(to_string(parse_subnet("10.42.0.0 / 16")) == "10.42.0.0/16");
  CHECK(to_string(parse_subnet("192.0.2.7")) == "192.0.2.7/32");
  CHECK(parse_port_range(" 20000 - 20099 ") == PortRange{20000, 20099});
  CHECK(parse_port_range("1-65535").size() == 65535);
  CHECK(parse_protocol("UDP") == Protocol::udp);
  for (const std::string text : {"192.0.2.53", "2001:db8::53", "fe80::1%eth0"}) {
    CHECK(to_string(parse_ip_address(text)) == text);
  }
}

TEST_CASE("a bad address, subnet or range is refused with the way to write it") {
  for (const char* text : {"", "198.18.7", "198.18.7.256", "198.18.07.3", "::1", "198.18.7.3/32"}) {
    CHECK_THAT(error_of([&] { return parse_address(text); }), Contains("is not an IPv4 address | write"));
  }
  CHECK_THROWS(parse_address(std::string_view("1.2.3.4\0x", 9)));
  for (const char* text : {"10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "/8", "2001:db8::/32"}) {
    CHECK_THAT(error_of([&] { return parse_subnet(text); }), Contains("is not an IPv4 subnet | write"));
  }
  CHECK_THAT(error_of([] { return parse_subnet("10.1.2.3/8"); }), Contains("\"10.0.0.0/8\" for the subnet"));
  for (const char* text : {"20000", "0-10", "1-65536", "1-2-3", "-5", "a-b"}) {
    CHECK_THAT(error_of([&] { return parse_port_range(text); }), Contains("is not a port range | write"));
  }
  CHECK_THAT(error_of([] { return parse_port_range("30-20"); }), Contains("\"20-30\""));
  for (const char* text : {"192.0.2.53:53", "192.0.2.53%eth0", "fe80::1%", "dns.example"}) {
    CHECK_THAT(error_of([&] { return parse_ip_address(text); }), Contains("is not an IP address"));
  }
}

TEST_CASE("subnets and ranges overlap up to their very ends") {
  CHECK(parse_subnet("0.0.0.0/0").contains(parse_address("255.255.255.255")));
  CHECK(parse_subnet("10.42.255.255").overlaps(parse_subnet("10.42.0.0/16")));
  CHECK_FALSE(parse_subnet("10.42.0.0/16").overlaps(parse_subnet("10.43.0.0/16")));
  CHECK(PortRange{10, 20}.overlaps({20, 30}));
  CHECK_FALSE(PortRange{10, 20}.overlaps({21, 30}));
}

TEST_CASE("a tenant cannot have a special address or a huge range") {
  CHECK_THAT(error_of([] { validate_address(parse_address("127.0.0.2")); }), Contains("loopback"));
  CHECK_THAT(error_of([] { validate_address(resolver_address); }), Contains("resolver"));
  CHECK_THAT(error_of([] { validate_pool(parse_subnet("169.0.0.0/8")); }), Contains("link-local"));
  CHECK_NOTHROW(validate_range({10000, 14095}));
  CHECK_THAT(error_of([] { validate_range({10000, 14096}); }), Contains("the most is 4096"));
}

TEST_CASE("only what follows a range's first ten ports is forwarded") {
  CHECK(forwarded_part({20000, 20010}) == PortRange{20010, 20010});
  CHECK_FALSE(forwarded_part({65526, 65535}));
}

TEST_CASE("ports keep their numbers without a range, and take its first free ones with one") {
  const std::vector publications{tcp("http", 80), tcp("https", 443), tcp("api", 6443, 20000)};
  CHECK(host_ports(publications, std::nullopt) == std::vector<Port>{80, 443, 20000});
  CHECK(host_ports(publications, PortRange{20000, 20029}) == std::vector<Port>{20001, 20002, 20000});
  CHECK_THAT(error_of([&] {
               return host_ports(publications, PortRange{20000, 20001});
             }),
             Contains("cannot publish https: all 2 publishing ports"));
  CHECK_THAT(error_of([&] {
               return host_ports(publications, PortRange{19980, 20009});
             }),
             Contains("cannot publish api on port 20000: ports 19990-20009 are forwarded"));
}

TEST_CASE("two publications share a host port only with different protocols or addresses") {
  std::vector publications{tcp("a", 53), tcp("b", 53)};
  const auto outcome = [&] { return error_of([&] { return host_ports(publications, std::nullopt); }); };
  CHECK_THAT(outcome(), Contains("cannot publish b on port 53: a is published there"));
  publications[0].host_ip = parse_address("127.0.0.1");
  publications[1].host_ip = parse_address("0.0.0.0");
  CHECK_THAT(outcome(), Contains("a is published there"));
  publications[1].host_ip = parse_address("192.0.2.10");
  CHECK(outcome() == "no error");
  publications = {tcp("a", 53), {"b", Protocol::udp, 53}};
  CHECK(outcome() == "no error");
}

TEST_CASE("any two ranges read back the same, and overlap just where they share a port") {
  std::mt19937 random(3);
  const auto any_range = [&] {
    const auto [first, last] = std::minmax({65535 - random() % 60, 65535 - random() % 60});
    return PortRange{static_cast<Port>(first), static_cast<Port>(last)};
  };
  for (int round = 0; round < 1000; ++round) {
    const PortRange one = any_range();
    const PortRange other = any_range();
    REQUIRE(parse_port_range(to_string(one)) == one);
    bool share = false;
    for (unsigned port = one.first; port <= one.last; ++port) {
      share = share || (port >= other.first && port <= other.last);
    }
    REQUIRE(one.overlaps(other) == share);
  }
}

TEST_CASE("any ports that fit a range get numbers of their own, outside its forwarded part") {
  std::mt19937 random(4);
  for (int round = 0; round < 1000; ++round) {
    const auto first = static_cast<Port>(1024 + random() % 60000);
    const PortRange range{first, static_cast<Port>(first + 9 + random() % 100)};
    std::vector<Publication> wanted;
    for (Port index = 0; index < publishing_ports; ++index) {
      if (const auto choice = random() % 3; choice > 0) {
        wanted.push_back(tcp(std::to_string(index), 80));
        wanted.back().host_port = choice == 1 ? std::optional<Port>(first + 9 - index) : std::nullopt;
      }
    }
    std::set<Port> given;
    for (std::size_t index = 0; const Port port : host_ports(wanted, range)) {
      REQUIRE(port == wanted[index++].host_port.value_or(port));
      REQUIRE((port >= first && port < first + publishing_ports && given.insert(port).second));
    }
    REQUIRE(given.size() == wanted.size());
  }
}

TEST_CASE("picking offers every free address of the pool once, whatever the seed") {
  const Subnet pool = parse_subnet("198.19.255.0/24");
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Subnet> avoided;
    for (int count = round % 4; count > 0; --count) {
      Subnet subnet{{pool.base.bits + static_cast<std::uint32_t>(random() % 256)},
                    23 + static_cast<unsigned>(random() % 10)};
      subnet.base.bits &= subnet.mask();
      avoided.push_back(subnet);
    }
    std::multiset<Address> expected;
    for (Address next{pool.base.bits + 1}; next < resolver_address; ++next.bits) {
      if (std::none_of(avoided.begin(), avoided.end(),
                       [&](Subnet subnet) { return subnet.contains(next); })) {
        expected.insert(next);
      }
    }
    std::multiset<Address> offered;
    const auto picked =
        pick_address(pool, avoided, static_cast<std::uint32_t>(random()), [&](Address address) {
          offered.insert(address);
          return false;
        });
    REQUIRE_FALSE(picked);
    REQUIRE(offered == expected);
  }
}

TEST_CASE("automatic ranges fit 333 tenants and never overlap") {
  std::mt19937 random(2);
  std::vector<PortRange> taken;
  while (const auto range =
             pick_range(taken, static_cast<std::uint32_t>(random()), [](PortRange) { return true; })) {
    REQUIRE((range->size() == 30 && range->first >= 20000 && range->last <= 29999));
    REQUIRE(
        std::none_of(taken.begin(), taken.end(), [&](PortRange other) { return other.overlaps(*range); }));
    taken.push_back(*range);
  }
  CHECK(taken.size() == 333);
}

TEST_CASE("resolv.conf is read as a C library reads it") {
  const ResolvConf conf = parse_resolv_conf(
      "# nameserver 192.0.2.1\r\nnameserver\t127.0.0.53 ; stub\r\nnameserver nonsense\nnameserver\n"
      "domain old.example\nsearch a.example b.example\noptions edns0\nnameserver fe80::1%2\noptions ndots:2");
  CHECK(conf.servers == std::vector{parse_ip_address("127.0.0.53"), parse_ip_address("fe80::1%2")});
  CHECK(conf.search == std::vector<std::string>{"a.example", "b.example"});
  CHECK(conf.options == std::vector<std::string>{"edns0", "ndots:2"});
}

TEST_CASE("a tenant inherits the site's search domains, but not an outer cluster's") {
  CHECK(for_tenant("search web.svc.k8s.test svc.k8s.test k8s.test corp.example\nnameserver 10.43.0.10\n"
                   "options ndots:5 edns0\n") ==
        "nameserver 198.19.255.253\nsearch corp.example\noptions edns0\n");
  CHECK(for_tenant("search svc.corp.example corp.example\noptions ndots:2\n") ==
        "nameserver 198.19.255.253\nsearch svc.corp.example corp.example\noptions ndots:2\n");
  CHECK(for_tenant("") == "nameserver 198.19.255.253\n");
}

TEST_CASE("the relays leave the launcher a quarter of its files, and at least 64") {
  const std::size_t files = GENERATE(256U, 1024U, 4096U, 20'000U, 1U << 20U);
  const std::size_t claimed = GENERATE(3U, 64U, 160U);
  const std::size_t resolvers = GENERATE(0U, 1U, 3U, 5U);
  const RelayLimits limits = fit_relay_limits(files, claimed, resolvers);

  const std::size_t taken = claimed + 2 * (limits.connections + limits.dns_connections + limits.pipes) +
                            limits.udp_clients + limits.dns_queries * resolvers;
  const std::size_t reserve = std::max<std::size_t>(files / 4, 64);
  CAPTURE(files, claimed, resolvers);
  CHECK(taken + reserve <= files);
  // Rounding aside, the rest is put to use.
  CHECK(taken + reserve + 16 > files);
}

TEST_CASE(
    "the relays have their full limits where files are plentiful, and still work where there are none") {
  const RelayLimits plenty = fit_relay_limits(524'288, 8192, 3);
  CHECK(std::vector{plenty.connections, plenty.udp_clients, plenty.dns_connections, plenty.dns_queries} ==
        std::vector<std::size_t>{1024, 512, 128, 256});
  CHECK(plenty.pipes >= 2 * (plenty.connections + plenty.dns_connections));

  const RelayLimits none = fit_relay_limits(1024, 1000, 3);
  CHECK(std::vector{none.connections, none.udp_clients, none.dns_connections, none.dns_queries} ==
        std::vector<std::size_t>{2, 2, 2, 2});
}

}  // namespace
}  // namespace ranchshim::netns
