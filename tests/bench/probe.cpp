// The benchmark's workloads. It is linked statically, so that little comes before its first instruction.
//
// usage: probe stamp [ADDRESS]             prints CLOCK_MONOTONIC, in nanoseconds; then sends a datagram
//        probe echo PORT                   answers each byte of one connection after another
//        probe ping ADDRESS PORT COUNT     prints the median round trip, in nanoseconds
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

long long now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void require(bool holds) {
  if (!holds) {
    std::perror("probe");
    std::exit(EXIT_FAILURE);
  }
}

sockaddr_in endpoint(const char* address, const char* port) {
  return {AF_INET,
          htons(static_cast<std::uint16_t>(std::strtoul(port, nullptr, 10))),
          {::inet_addr(address)},
          {}};
}

int open_socket() {
  const int fd = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  require(::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
  return fd;
}

[[noreturn]] void echo(const sockaddr_in& local) {
  const int listener = open_socket();
  require(::bind(listener, reinterpret_cast<const sockaddr*>(&local), sizeof local) == 0);
  require(::listen(listener, 1) == 0);
  while (true) {
    const int client = ::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    require(client >= 0);
    for (char byte = 0; ::read(client, &byte, 1) == 1 && ::write(client, &byte, 1) == 1;) {
    }
    ::close(client);
  }
}

void greet(const sockaddr_in& peer) {
  const int fd = ::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  require(::sendto(fd, "", 1, 0, reinterpret_cast<const sockaddr*>(&peer), sizeof peer) == 1);
}

long long ping(const sockaddr_in& server, std::size_t count) {
  const int fd = open_socket();
  require(count > 0 && ::connect(fd, reinterpret_cast<const sockaddr*>(&server), sizeof server) == 0);
  std::vector<long long> trips(count);
  for (long long& trip : trips) {
    const long long began = now();
    char byte = 0;
    require(::write(fd, &byte, 1) == 1 && ::read(fd, &byte, 1) == 1);
    trip = now() - began;
  }
  std::sort(trips.begin(), trips.end());
  return trips[count / 2];
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view job = argc > 1 ? argv[1] : "";
  if (job == "stamp") {
    std::printf("%lld\n", now());
    if (argc == 3) {
      greet(endpoint(argv[2], "9"));
    }
  } else if (job == "echo" && argc == 3) {
    echo(endpoint("0.0.0.0", argv[2]));
  } else if (job == "ping" && argc == 5) {
    std::printf("%lld\n", ping(endpoint(argv[2], argv[3]), std::strtoul(argv[4], nullptr, 10)));
  } else {
    return 2;
  }
}
