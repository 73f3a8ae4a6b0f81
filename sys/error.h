// The one exception type: what could not be done, why, and what to do about it.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <concepts>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace ranchshim::sys {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = {}, int code = 0)
      : std::runtime_error(message), hint_(std::move(hint)), code_(code) {}

  // "cannot ACTION: the text of CODE"
  static Error system(int code, std::string_view action, std::string hint = {}) {
    return Error(fmt::format("cannot {}: {}", action, std::strerror(code)), std::move(hint), code);
  }

  [[nodiscard]] Error with_hint(std::string hint) const {
    Error error = *this;
    error.hint_ = std::move(hint);
    error.key_.clear();
    return error;
  }

  // `key` is the key of the tenant file that the hint asks to change.
  [[nodiscard]] Error about(std::string key) const {
    Error error = *this;
    error.key_ = std::move(key);
    return error;
  }

  // "PLACE: MESSAGE". A place is a file, a line of one or a flag. An error that has one keeps it.
  [[nodiscard]] Error at(const std::string& place) const {
    return place_.empty()
               ? Error(fmt::format("{}: {}", place, what()), hint_, code_).about(key_).naming(place)
               : *this;
  }

  // As at(), for a message that names the place already.
  [[nodiscard]] Error naming(std::string place) const {
    Error error = *this;
    error.place_ = std::move(place);
    return error;
  }

  [[nodiscard]] const std::string& key() const noexcept { return key_; }
  [[nodiscard]] const std::string& hint() const noexcept { return hint_; }
  // The errno behind the error, or 0.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  std::string hint_;
  std::string key_;
  std::string place_;
  int code_;
};

// Passes a system call's result through, and throws where it is negative.
template <std::signed_integral Result, typename... Args>
Result check(Result result, fmt::format_string<Args...> action, Args&&... args) {
  if (result < 0) {
    const int code = errno;
    throw Error::system(code, fmt::format(action, std::forward<Args>(args)...));
  }
  return result;
}

}  // namespace ranchshim::sys
