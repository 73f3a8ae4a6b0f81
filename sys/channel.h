// Local sockets that keep message boundaries and can carry descriptors.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sys/directory.h"
#include "sys/fd.h"

namespace ranchshim::sys {

struct Packet {
  std::string data;
  std::vector<Fd> fds;
};

class Channel {
 public:
  static constexpr std::size_t max_fds = 4;

  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> pair();
  // Nothing where nobody listens.
  static std::optional<Channel> connect(const Dir& dir, const std::string& name);

  [[nodiscard]] int fd() const noexcept { return socket_.get(); }
  // False where the peer is gone. It never blocks: a peer that does not read is an error. `data` is not
  // empty.
  bool send(std::string_view data, std::span<const int> fds = {}) const;
  // Waits for a packet. Nothing once the peer is gone.
  [[nodiscard]] std::optional<Packet> receive() const;
  // Whether receive() would return at once.
  [[nodiscard]] bool is_readable() const;

 private:
  Fd socket_;
};

// A non-blocking socket that takes Channel connections. It replaces whatever had the name.
Fd listen_for_channels(const Dir& dir, const std::string& name);

}  // namespace ranchshim::sys
