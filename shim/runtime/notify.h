// Tells systemd how the service is doing.
#pragma once

#include <string_view>

namespace ranchshim::shim {

// Sends lines such as "READY=1" to $NOTIFY_SOCKET. With no such socket, or no reader, it does nothing.
void notify_systemd(std::string_view lines) noexcept;

}  // namespace ranchshim::shim
