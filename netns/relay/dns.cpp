#include "netns/relay/dns.h"

#include <algorithm>
#include <list>

#include "netns/relay/sender.h"
#include "netns/relay/waiting.h"

namespace ranchshim::netns {
namespace {

// Three resolvers get their turn within the five seconds that a C library waits.
constexpr std::chrono::seconds head_start{2};
// For one that has let a head start pass in silence: CoreDNS gives a query up after 2 s, and must get
// through.
constexpr std::chrono::milliseconds short_head_start{300};
constexpr std::chrono::seconds last_wait{5};

// RFC 1035, 4.1.1.
constexpr std::size_t dns_header_size = 12;
constexpr std::size_t id_size = 2;
constexpr std::size_t flags_at = 2;
constexpr std::size_t code_at = 3;
constexpr std::byte is_response{0x80};
constexpr std::byte recursion_available{0x80};
constexpr std::byte code_bits{0x0f};
constexpr std::byte server_failure{2};
constexpr std::byte not_implemented{4};
constexpr std::byte refused{5};
// Far more than a question takes, and it bounds what a flood can make us keep.
constexpr std::size_t max_query_size = 4096;

struct Query {
  Query(const std::shared_ptr<Hub>& hub, const Datagram& datagram)
      : client(datagram.sender), text(datagram.payload.begin(), datagram.payload.end()), timer(hub) {}

  Sender client;
  std::vector<std::byte> text;
  std::vector<std::byte> refusal;  // the last one, for when no resolver does better
  Timer timer;                     // closed once the query is over
  std::list<Socket> sockets;
  std::size_t unanswered = 0;
};

struct Resolver {
  SockAddr endpoint;
  bool is_silent = false;
};

struct Service {
  void finish(Query& query, Payload answer) {
    if (query.timer.is_closed()) {
      return;
    }
    query.client.reply(answer);
    query.timer.close();
    for (Socket& socket : query.sockets) {
      socket.close();
    }
    open_queries.remove(&query);
  }

  void give_up(Query& query) {
    if (query.refusal.empty()) {
      query.refusal = query.text;
      query.refusal[flags_at] |= is_response;
      query.refusal[code_at] = recursion_available | server_failure;
    }
    finish(query, query.refusal);
  }

  std::shared_ptr<Hub> hub;
  std::vector<Resolver> resolvers;
  std::size_t limit = 0;
  std::list<Query*> open_queries{};  // oldest first; not looked at once the hub has stopped
};

bool answers(Payload answer, const Query& query) {
  return answer.size() >= dns_header_size &&
         std::equal(answer.begin(), answer.begin() + id_size, query.text.begin());
}

// The answers after which a C library asks its next server.
bool is_refusal(Payload answer) {
  const std::byte code = answer[code_at] & code_bits;
  return code == server_failure || code == not_implemented || code == refused;
}

Task await_answer(std::shared_ptr<Service> service, std::shared_ptr<Query> query, Socket& socket,
                  Resolver& resolver) {
  while (true) {
    const bool is_open = co_await socket.readable();
    if (!is_open) {
      break;
    }
    const auto answer = receive_payload(socket.fd());
    if (answer ? !answers(*answer, *query) : errno == EAGAIN) {
      continue;
    }
    resolver.is_silent = false;
    if (answer && !is_refusal(*answer)) {
      service->finish(*query, *answer);
      co_return;
    }
    if (answer) {
      query->refusal.assign(answer->begin(), answer->end());
    }
    --query->unanswered;
    query->timer.wake();
    co_return;
  }
}

// A socket for each query and resolver: the source port stays unguessable, and a closed port is noticed.
bool ask(const std::shared_ptr<Service>& service, const std::shared_ptr<Query>& query, Resolver& resolver) {
  const SockAddr& server = resolver.endpoint;
  Socket& socket = query->sockets.emplace_back(service->hub);
  if (!socket.adopt(service->hub->open_socket(Side::node, server.family(), SOCK_DGRAM)) ||
      connect(socket.fd(), server.data(), server.size()) < 0 ||
      send(socket.fd(), query->text.data(), query->text.size(), 0) < 0) {
    return false;
  }
  ++query->unanswered;
  spawn(*service->hub, await_answer(service, query, socket, resolver));
  return true;
}

// A slow resolver may still answer after the next has been asked.
Task resolve(std::shared_ptr<Service> service, std::shared_ptr<Query> query) {
  for (Resolver& resolver : service->resolvers) {
    if (!query->timer.is_closed() && ask(service, query, resolver)) {
      const auto turn_ends = Clock::now() + (resolver.is_silent ? short_head_start : head_start);
      co_await query->timer.sleep_until(turn_ends);
      resolver.is_silent |= !query->timer.is_closed() && Clock::now() >= turn_ends;
    }
  }
  const auto deadline = Clock::now() + last_wait;
  while (!query->timer.is_closed() && query->unanswered > 0 && Clock::now() < deadline) {
    co_await query->timer.sleep_until(deadline);
  }
  if (!query->timer.is_closed() && query->refusal.empty()) {
    service->hub->warn(
        sys::Error("no resolver answers the tenant's DNS queries",
                   "check the launcher's /etc/resolv.conf, which is read at each start, or set network.dns"));
  }
  service->give_up(*query);
}

void take_query(const std::shared_ptr<Service>& service, int listener) {
  const auto datagram = Sender::receive(listener);
  if (!datagram || datagram->payload.size() < dns_header_size || datagram->payload.size() > max_query_size ||
      (datagram->payload[flags_at] & is_response) == is_response) {
    return;
  }
  if (service->open_queries.size() >= service->limit) {
    service->hub->warn(
        sys::Error(fmt::format("the DNS relay has {} open queries, and gives up the oldest", service->limit),
                   "check that the resolvers answer, or set network.dns"));
    service->give_up(*service->open_queries.front());
  }
  const auto query = std::make_shared<Query>(service->hub, *datagram);
  service->open_queries.push_back(query.get());
  spawn(*service->hub, resolve(service, query));
}

}  // namespace

void serve_dns_queries(const std::shared_ptr<Hub>& hub, int listener, const std::vector<SockAddr>& resolvers,
                       std::size_t limit) {
  const auto service = std::make_shared<Service>(Service{hub, {}, limit});
  for (const SockAddr& endpoint : resolvers) {
    service->resolvers.push_back({endpoint});
  }
  hub->watch(listener, [service, listener] { take_query(service, listener); });
}

}  // namespace ranchshim::netns
