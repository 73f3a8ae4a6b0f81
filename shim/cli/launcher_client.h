// A command's side of a launcher's control socket. No call waits for ever for a launcher that hangs.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "shim/runtime/messages.h"

namespace ranchshim::shim {

// Returns once the launcher has shown that it answers. Nothing where the tenant is not running.
std::optional<sys::Channel> reach_launcher(const std::string& name);

// Waits for as long as the launcher goes on showing that. Nothing once it has closed the connection.
// `meanwhile` is called a few times a second.
std::optional<Delivery> await_answer(
    const sys::Channel& launcher, const std::string& name, const std::function<void()>& meanwhile = [] {});

}  // namespace ranchshim::shim
