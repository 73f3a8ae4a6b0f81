// Text for people.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "netns/allocation.h"

namespace ranchshim::shim {

// Rows of cells in aligned columns. Control characters in a cell are spelt out.
class Table {
 public:
  void add(std::vector<std::string> cells);
  [[nodiscard]] std::string render() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

// "20001->443/tcp"; "auto" stands for a host port that is yet to be chosen.
std::string describe_port(const netns::Publication& port);

}  // namespace ranchshim::shim
