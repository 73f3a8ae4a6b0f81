#include "tenants/distro/secrets.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
constexpr std::string_view blanks = " \t\r\n";
constexpr std::string_view quotation_marks = "\"'`";

// A script may write a config.yaml. In a message, "KEY: " comes before a problem and not a value.
enum class TextKind { message, script };

// Past the end of the text there is a blank.
bool is_among(std::string_view letters, std::string_view text, std::size_t at) {
  return letters.find(at < text.size() ? text[at] : ' ') != std::string_view::npos;
}

std::size_t skip_over(std::string_view letters, std::string_view text, std::size_t at) {
  return std::min(text.find_first_not_of(letters, at), text.size());
}

// -t is short for --token, but not to the programs that our own hints name.
bool is_secret_after(std::string_view previous, std::string_view name) {
  return name == "-t" ? previous != "mount" && !previous.starts_with("iptables") : is_secret_name(name);
}

// Of the shell word that starts at `start`. The word may itself be the last in a quotation.
std::size_t end_of_word(std::string_view text, std::size_t start) {
  std::size_t at = start;
  for (char closer = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (closer != 0) {
      at += letter == '\\' && text[start] != '\\' && closer != '\'' ? 1U : 0U;
      closer = letter == closer ? '\0' : closer;
    } else if (is_among(blanks, text, at) || (letter == ';' && is_among(blanks, text, at + 1))) {
      break;
    } else if (is_among(quotation_marks, text, at)) {
      if (at != start && text[at - 1] != '\\' && is_among(" \t\r\n:,;)]", text, at + 1)) {
        break;
      }
      closer = letter;
    } else if (letter == '(') {
      closer = ')';
    } else if (letter == '\\' && !is_among(quotation_marks, text, at + 1)) {
      ++at;
    }
  }
  return std::min(at, text.size());
}

// Where the value of the name that ends at `end` starts. The text's size where it has none.
std::size_t start_of_value(std::string_view text, std::size_t end, bool is_flag, TextKind kind) {
  if (is_among("=", text, end)) {
    return end + 1;
  }
  const std::size_t gap = skip_over(quotation_marks, text, end);
  if (is_flag && is_among(" \t\r\n\\,", text, gap)) {
    std::size_t start = skip_over(" \t\r\n,", text, gap);
    while (text.substr(start).starts_with("\\\n")) {
      start = skip_over(blanks, text, start + 1);
    }
    return start;
  }
  return kind == TextKind::script && text.substr(gap).starts_with(": ") ? skip_over(" ", text, gap + 1)
                                                                        : text.size();
}

std::string hide_named_values(std::string_view text, TextKind kind) {
  std::string shown;
  std::size_t copied = 0;
  std::string_view previous;
  for (std::size_t at = text.find_first_of(name_letters); at < text.size();
       at = text.find_first_of(name_letters, at)) {
    const std::size_t name_start = std::exchange(at, skip_over(name_letters, text, at));
    const std::string_view name = text.substr(name_start, at - name_start);
    if (!is_secret_after(std::exchange(previous, name), name)) {
      continue;
    }
    const std::size_t start = start_of_value(text, at, name.starts_with('-'), kind);
    std::size_t end = end_of_word(text, start);
    // '--token=two words'
    if (name_start > 0 && is_among(quotation_marks, text, name_start - 1) && is_among("=", text, at)) {
      end = std::max(end, std::min(text.find(text[name_start - 1], start), text.size()));
    }
    if (end > start) {
      shown.append(text.substr(copied, start - copied)).append(hidden_value);
      copied = at = end;
    }
  }
  return shown.append(text.substr(copied));
}

// People do not escape a password, so it may hold a slash or an @ of its own.
std::string hide_url_passwords(std::string text) {
  for (std::size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at)) {
    at += 3;
    std::string_view url = std::string_view(text).substr(at);
    url = url.substr(0, std::min(url.find_first_of(blanks), url.find("://")));
    const std::size_t end = url.rfind('@');
    const std::string_view first_part = url.substr(0, std::min(url.find('/'), end));
    const std::size_t colon = first_part.find(':');
    const bool is_host =
        first_part.size() < end && (colon == std::string_view::npos || first_part.starts_with('[') ||
                                    sys::parse_number<std::uint16_t>(first_part.substr(colon + 1)));
    if (end != std::string_view::npos && !is_host) {
      // A user without a password is most often a token.
      const std::size_t start = colon == std::string_view::npos ? 0 : colon + 1;
      text.replace(at + start, end - start, hidden_value);
    }
  }
  return text;
}

bool is_script_flag(std::string_view word) {
  return word.starts_with('-') && !word.starts_with("--") && word.find('c') != std::string_view::npos;
}

}  // namespace

bool is_secret_name(std::string_view name) {
  std::string key = sys::lower_case(name.substr(skip_over("-", name, 0)));
  std::ranges::replace(key, '_', '-');
  // The endpoint of an SQL datastore holds its password.
  return std::ranges::any_of(
      std::array{"token", "secret", "password", "passwd", "-key", "apikey", "vpn-auth", "datastore-endpoint"},
      [&](std::string_view ending) { return key.ends_with(ending); });
}

std::string hide_secrets(std::string_view text) {
  return hide_url_passwords(hide_named_values(text, TextKind::message));
}

std::vector<std::string> hide_secret_arguments(std::span<const std::string> command) {
  std::vector<std::string> shown;
  std::string_view previous;
  bool is_value = false;
  for (const std::string_view word : command) {
    const std::string_view name = word.substr(0, skip_over(name_letters, word, 0));
    const bool is_secret = !is_value && is_secret_after(previous, name);
    if (is_value) {
      shown.emplace_back(hidden_value);
    } else if (is_secret && is_among("=", word, name.size()) && !is_script_flag(previous)) {
      shown.push_back(fmt::format("{}={}", name, hidden_value));
    } else {
      shown.push_back(hide_url_passwords(hide_named_values(word, TextKind::script)));
    }
    is_value = is_secret && name == word && word.starts_with('-');
    previous = word;
  }
  return shown;
}

}  // namespace ranchshim::tenants
