// Keeps tokens and passwords out of the command lines and URLs that ranchshim repeats.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ranchshim::tenants {

// What is printed in place of a secret.
inline constexpr std::string_view hidden_value = "(hidden)";

// Whether a setting, flag or variable of this name holds a secret: "token", "--agent-token", "K3S_TOKEN".
bool is_secret_name(std::string_view name);

// For any text, such as a message. Hides the values in `--token VALUE`, `-t VALUE` and `TOKEN=VALUE`, and the
// passwords in URLs.
std::string hide_secrets(std::string_view text);

// Likewise for a program and its arguments, any of which may be a shell's script.
std::vector<std::string> hide_secret_arguments(std::span<const std::string> command);

}  // namespace ranchshim::tenants
