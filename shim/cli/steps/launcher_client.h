// A command's side of the control socket of a launcher, or of `up`. No call waits for ever for one that
// hangs.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "shim/runtime/messages.h"
#include "shim/runtime/outcome.h"

namespace ranchshim::shim {

// Called a few times a second while a command waits. It may throw.
using Meanwhile = std::function<void()>;

// Returns once the launcher has shown that it answers. Nothing where the tenant is not running.
std::optional<sys::Channel> reach_launcher(const std::string& name);

// Waits for as long as the launcher goes on showing that. Nothing once it has closed the connection.
std::optional<Delivery> await_answer(const sys::Channel& launcher, const std::string& name);

// Throws the error that an answer holds, if it holds one.
void require_success(const std::optional<Delivery>& answer);

// The text of its Result. Throws where the tenant is not running, and what the launcher answers.
std::string ask_launcher(const std::string& name, const Message& request);

// Of every running `up`. For one tenant it stops at the first that knows it, and is empty where none does.
std::vector<Outcome> ask_ups(
    const message::Reconfigure& request, const Meanwhile& meanwhile = [] {});

}  // namespace ranchshim::shim
