#include "shim/cli/reports/exposition.h"

#include <charconv>
#include <vector>

#include "sys/text.h"

namespace ranchshim::shim {

Samples parse_samples(std::string_view page) {
  constexpr std::string_view prefix = "ranchshim_";
  Samples samples;
  for (const std::string_view line : sys::split(page, "\n")) {
    if (line.starts_with(prefix) && line.find(',') == std::string_view::npos) {
      const std::string_view number = line.substr(line.rfind(' ') + 1);
      std::from_chars(number.begin(), number.end(),
                      samples[std::string(line.substr(prefix.size(), line.find('{') - prefix.size()))]);
    }
  }
  return samples;
}

std::string merge_pages(std::span<const std::string> pages) {
  struct Family {
    std::map<std::string_view, std::string_view> comments;  // by HELP and TYPE
    std::vector<std::string_view> samples;
  };
  std::map<std::string_view, Family> families;
  for (const std::string& page : pages) {
    for (const std::string_view line : sys::split(page, "\n")) {
      if (const auto words = sys::split(line); words.size() > 2 && words[0] == "#") {
        families[words[2]].comments.emplace(words[1], line);
      } else {
        families[line.substr(0, line.find('{'))].samples.push_back(line);
      }
    }
  }
  std::string text;
  for (const auto& [name, family] : families) {
    for (const auto& [kind, line] : family.comments) {
      text.append(line) += '\n';
    }
    for (const std::string_view line : family.samples) {
      text.append(line) += '\n';
    }
  }
  return text;
}

}  // namespace ranchshim::shim
