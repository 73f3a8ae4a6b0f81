#include "sys/printable.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ranchshim::sys {
namespace {

struct Span {
  unsigned char least;
  unsigned char most;

  [[nodiscard]] bool contains(char letter) const {
    return least <= static_cast<unsigned char>(letter) && static_cast<unsigned char>(letter) <= most;
  }
};

struct Form {
  Span first;
  Span second;
  std::size_t size;
};

constexpr Span continuation{0x80, 0xbf};
// UTF-8's shortest forms, less the controls and the surrogates.
constexpr auto harmless_forms = std::to_array<Form>({
    {{'\t', '\n'}, {}, 1},
    {{'\r', '\r'}, {'\n', '\n'}, 2},
    {{' ', '~'}, {}, 1},
    {{0xc2, 0xc2}, {0xa0, 0xbf}, 2},
    {{0xc3, 0xdf}, continuation, 2},
    {{0xe0, 0xe0}, {0xa0, 0xbf}, 3},
    {{0xed, 0xed}, {0x80, 0x9f}, 3},
    {{0xe1, 0xef}, continuation, 3},
    {{0xf0, 0xf0}, {0x90, 0xbf}, 4},
    {{0xf1, 0xf3}, continuation, 4},
    {{0xf4, 0xf4}, {0x80, 0x8f}, 4},
});

// The size of the harmless character that `text` begins, or would if it went on; else 0.
std::size_t harmless_size(std::string_view text) {
  const auto* const form = std::find_if(harmless_forms.begin(), harmless_forms.end(),
                                        [&](const Form& each) { return each.first.contains(text[0]); });
  if (form == harmless_forms.end()) {
    return 0;
  }
  for (std::size_t index = 1; index < std::min(form->size, text.size()); ++index) {
    if (!(index == 1 ? form->second : continuation).contains(text[index])) {
      return 0;
    }
  }
  return form->size;
}

std::string spelt(char byte) {
  return fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t size = harmless_size(text);
    const bool passes =
        size > 0 && size <= text.size() && text[0] != '\t' && text[0] != '\n' && text[0] != '\r';
    result += passes ? std::string(text.substr(0, size)) : spelt(text[0]);
    text.remove_prefix(passes ? size : 1);
  }
  return result;
}

std::string TerminalText::convert(std::string_view text) {
  const std::string whole = begun_.append(text);
  std::string_view rest = whole;
  std::string result;
  while (!rest.empty()) {
    const std::size_t size = harmless_size(rest);
    if (size > rest.size()) {
      break;
    }
    if (size == 0) {
      result += spelt(rest[0]);
    } else {
      result += rest.substr(0, size);
    }
    rest.remove_prefix(std::max<std::size_t>(size, 1));
  }
  begun_ = rest;
  return result;
}

std::string TerminalText::finish() {
  std::string result;
  for (const char byte : begun_) {
    result += spelt(byte);
  }
  begun_.clear();
  return result;
}

}  // namespace ranchshim::sys
