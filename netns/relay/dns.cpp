#include "netns/relay/dns.h"

#include <algorithm>

#include "netns/relay/sender.h"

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

// The answers after which a C library asks its next server.
bool is_refusal(Payload answer) {
  const std::byte code = answer[code_at] & code_bits;
  return code == server_failure || code == not_implemented || code == refused;
}

}  // namespace

// Any step may end in finish(), which destroys the query.
class DnsRelay::Query {
 public:
  Query(DnsRelay& relay, const Datagram& datagram)
      : relay_(relay),
        resolvers_(relay.resolvers_),
        client_(datagram.sender),
        text_(datagram.payload.begin(), datagram.payload.end()) {}

  void start(std::list<Query>::iterator place) {
    place_ = place;
    ask_next();
  }

  void give_up() {
    if (refusal_.empty()) {
      refusal_ = text_;
      refusal_[flags_at] |= is_response;
      refusal_[code_at] = recursion_available | server_failure;
    }
    finish(refusal_);
  }

 private:
  // A slow resolver may still answer after the next has been asked.
  void ask_next() {
    while (resolvers_asked_ < resolvers_->size()) {
      if (Resolver& resolver = (*resolvers_)[resolvers_asked_++]; ask(resolver)) {
        timer_.emplace(relay_.context_.loop(), resolver.is_silent ? short_head_start : head_start,
                       [this, &resolver] {
                         resolver.is_silent = true;
                         ask_next();
                       });
        return;
      }
    }
    if (unanswered_.empty()) {
      fail();
    } else if (!std::exchange(is_in_last_wait_, true)) {
      timer_.emplace(relay_.context_.loop(), last_wait, [this] { fail(); });
    }
  }

  // A socket for each query and resolver: the source port stays unguessable, and a closed port is noticed.
  bool ask(Resolver& resolver) {
    const SockAddr& server = resolver.endpoint;
    auto socket = relay_.context_.open_socket(Side::node, server.family(), SOCK_DGRAM);
    if (!socket || connect(socket->fd(), server.data(), server.size()) < 0 ||
        send(socket->fd(), text_.data(), text_.size(), 0) < 0) {
      return false;
    }
    await_answer(*unanswered_.emplace_back(std::move(socket)), resolver);
    return true;
  }

  void await_answer(const WatchedSocket& socket, Resolver& resolver) {
    socket.when_readable([this, &socket, &resolver] { read_answer(socket, resolver); });
  }

  void read_answer(const WatchedSocket& socket, Resolver& resolver) {
    const auto answer = receive_payload(socket.fd());
    if (answer ? !is_answered_by(*answer) : errno == EAGAIN) {
      await_answer(socket, resolver);
      return;
    }
    resolver.is_silent = false;
    if (answer && !is_refusal(*answer)) {
      finish(*answer);
      return;
    }
    if (answer) {
      refusal_.assign(answer->begin(), answer->end());
    }
    std::erase_if(unanswered_, [which = &socket](const auto& each) { return each.get() == which; });
    ask_next();
  }

  [[nodiscard]] bool is_answered_by(Payload answer) const {
    return answer.size() >= dns_header_size &&
           std::equal(answer.begin(), answer.begin() + id_size, text_.begin());
  }

  void fail() {
    if (refusal_.empty()) {
      relay_.context_.warn(
          sys::Error("no resolver answers the tenant's DNS queries",
                     "check the resolvers in the launcher's /etc/resolv.conf, or set network.dns"));
    }
    give_up();
  }

  void finish(Payload answer) {
    client_.reply(answer);
    relay_.queries_.erase(place_);
  }

  DnsRelay& relay_;
  std::shared_ptr<std::vector<Resolver>> resolvers_;
  std::list<Query>::iterator place_;
  Sender client_;
  std::vector<std::byte> text_;
  std::vector<std::byte> refusal_;  // the last one, for when no resolver does better
  std::size_t resolvers_asked_ = 0;
  std::vector<std::unique_ptr<WatchedSocket>> unanswered_;
  std::optional<sys::Timer> timer_;
  bool is_in_last_wait_ = false;
};

DnsRelay::DnsRelay(RelayContext& context)
    : context_(context), resolvers_(std::make_shared<std::vector<Resolver>>()) {}

DnsRelay::~DnsRelay() = default;

void DnsRelay::set_resolvers(const std::vector<SockAddr>& endpoints) {
  resolvers_ = std::make_shared<std::vector<Resolver>>();
  for (const SockAddr& endpoint : endpoints) {
    resolvers_->push_back({endpoint});
  }
}

void DnsRelay::take_query(int listener) {
  const auto datagram = Sender::receive(listener);
  if (!datagram || datagram->payload.size() < dns_header_size || datagram->payload.size() > max_query_size ||
      (datagram->payload[flags_at] & is_response) == is_response) {
    return;
  }
  for (const std::size_t limit = context_.limits().dns_queries; queries_.size() >= limit;) {
    context_.warn_of_limit(&RelayLimits::dns_queries,
                           fmt::format("the DNS relay has {} open queries, and gives up the oldest", limit),
                           "check that the resolvers answer, or set network.dns");
    queries_.front().give_up();
  }
  const auto place = queries_.emplace(queries_.end(), *this, *datagram);
  place->start(place);
}

}  // namespace ranchshim::netns
