// ranchshim's own messages, on stderr.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/error.h"

namespace ranchshim::shim::log {

enum class Format { text, json };
enum class Level { debug, info, warn, error };

// `level` is the name of a Level.
void configure(const std::string& level, Format format);
Format format();
// The options that configure another ranchshim likewise.
std::vector<std::string> flags();
// Each later line, with its newline, goes to `outlet` instead of stderr. An empty one undoes that.
// A child of this process writes to stderr again.
void divert(std::function<void(std::string_view)> outlet);
// Each later line of this process goes to `listener` as well.
void copy_to(std::function<void(std::string_view)> listener);
// Every later message names this tenant.
void set_tenant(std::string name);

// It never throws, and a closed stderr loses only the message.
void write(Level level, std::string_view message, std::string_view hint = {}) noexcept;

inline void error(const sys::Error& error) {
  write(Level::error, error.what(), error.hint());
}

inline void warn(const sys::Error& error) {
  write(Level::warn, error.what(), error.hint());
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ranchshim::shim::log
