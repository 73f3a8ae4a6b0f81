#include "netns/relay/datagram.h"

#include <algorithm>
#include <map>

#include "netns/relay/sender.h"
#include "netns/relay/waiting.h"

namespace ranchshim::netns {
namespace {

// As long as conntrack remembers a UDP stream.
constexpr std::chrono::seconds idle_limit{120};

struct Flow {
  Flow(const std::shared_ptr<Hub>& hub, const Sender& sender) : client(sender), socket(hub), expiry(hub) {}

  Sender client;
  Socket socket;
  Timer expiry;
  Clock::time_point last_used = Clock::now();
};

}  // namespace

struct DatagramRelay::Flows {
  void forget(Flow& flow) {
    flow.socket.close();
    flow.expiry.close();
    by_client.erase(Sender(flow.client));
  }

  std::shared_ptr<Hub> hub;
  std::size_t limit = 0;
  std::map<Sender, std::shared_ptr<Flow>> by_client{};
};

namespace {

using Flows = DatagramRelay::Flows;

Task pass_replies(std::shared_ptr<Hub> hub, std::shared_ptr<Flow> flow) {
  while (true) {
    const bool is_open = co_await flow->socket.readable();
    if (!is_open) {
      break;
    }
    if (const auto payload = receive_payload(flow->socket.fd())) {
      flow->last_used = Clock::now();
      flow->client.reply(*payload);
      hub->count(Side::node, payload->size());
    }
  }
}

Task expire(std::shared_ptr<Flows> flows, std::shared_ptr<Flow> flow) {
  while (true) {
    const bool is_open = co_await flow->expiry.sleep_until(flow->last_used + idle_limit);
    if (!is_open) {
      break;
    }
    if (Clock::now() >= flow->last_used + idle_limit) {
      flows->forget(*flow);
    }
  }
}

// Null where no socket is to be had.
std::shared_ptr<Flow> flow_of(const std::shared_ptr<Flows>& flows, const Sender& client,
                              const SockAddr& server) {
  auto& known = flows->by_client;
  if (const auto found = known.find(client); found != known.end()) {
    return found->second;
  }
  if (known.size() >= flows->limit) {
    const auto is_older = [](const auto& a, const auto& b) {
      return a.second->last_used < b.second->last_used;
    };
    flows->forget(*std::min_element(known.begin(), known.end(), is_older)->second);
  }
  auto flow = std::make_shared<Flow>(flows->hub, client);
  if (!flow->socket.adopt(flows->hub->open_socket(Side::tenant, server.family(), SOCK_DGRAM)) ||
      connect(flow->socket.fd(), server.data(), server.size()) < 0) {
    return nullptr;
  }
  known.emplace(client, flow);
  spawn(*flows->hub, pass_replies(flows->hub, flow));
  spawn(*flows->hub, expire(flows, flow));
  return flow;
}

void pass_one(const std::shared_ptr<Flows>& flows, int listener, const SockAddr& server) {
  const auto datagram = Sender::receive(listener);
  if (const auto flow = datagram ? flow_of(flows, datagram->sender, server) : nullptr) {
    flow->last_used = Clock::now();
    send(flow->socket.fd(), datagram->payload.data(), datagram->payload.size(), 0);
    flows->hub->count(Side::tenant, datagram->payload.size());
  }
}

}  // namespace

DatagramRelay::DatagramRelay(std::shared_ptr<Hub> hub, std::size_t limit)
    : flows_(std::make_shared<Flows>(Flows{std::move(hub), limit})) {}

void DatagramRelay::serve(int listener, const SockAddr& server) const {
  Sender::prepare(listener);
  flows_->hub->watch(listener, [flows = flows_, listener, server] { pass_one(flows, listener, server); });
}

}  // namespace ranchshim::netns
