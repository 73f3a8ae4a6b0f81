#include "netns/relay/datagram.h"

#include <algorithm>

namespace ranchshim::netns {
namespace {

// As long as conntrack remembers a UDP stream.
constexpr std::chrono::seconds idle_limit{120};

}  // namespace

void DatagramRelay::pass_datagram(int listener, const SockAddr& server) {
  const auto datagram = Sender::receive(listener);
  if (!datagram) {
    return;
  }
  auto place = flows_.find(datagram->sender);
  if (place == flows_.end()) {
    place = open_flow(datagram->sender, server);
  }
  if (place != flows_.end()) {
    Flow& flow = place->second;
    flow.last_used = Clock::now();
    send(flow.socket->fd(), datagram->payload.data(), datagram->payload.size(), 0);
    context_.count(Side::tenant, datagram->payload.size());
  }
}

DatagramRelay::Flows::iterator DatagramRelay::open_flow(const Sender& client, const SockAddr& server) {
  for (const std::size_t limit = context_.limits().udp_clients; flows_.size() >= limit;) {
    flows_.erase(
        std::ranges::min_element(flows_, {}, [](const auto& each) { return each.second.last_used; }));
  }
  auto socket = context_.open_socket(Side::tenant, server.family(), SOCK_DGRAM);
  if (!socket || connect(socket->fd(), server.data(), server.size()) < 0) {
    return flows_.end();
  }
  const auto place = flows_.try_emplace(client).first;
  place->second.socket = std::move(socket);
  place->second.last_used = Clock::now();
  pass_replies(place);
  expire_when_idle(place);
  return place;
}

void DatagramRelay::pass_replies(Flows::iterator place) {
  place->second.socket->when_readable([this, place] {
    auto& [client, flow] = *place;
    if (const auto payload = receive_payload(flow.socket->fd())) {
      flow.last_used = Clock::now();
      client.reply(*payload);
      context_.count(Side::node, payload->size());
    }
    pass_replies(place);
  });
}

void DatagramRelay::expire_when_idle(Flows::iterator place) {
  Flow& flow = place->second;
  const auto left = std::chrono::ceil<sys::Duration>(flow.last_used + idle_limit - Clock::now());
  if (left > sys::Duration::zero()) {
    flow.expiry.emplace(context_.loop(), left, [this, place] { expire_when_idle(place); });
  } else {
    flows_.erase(place);
  }
}

}  // namespace ranchshim::netns
