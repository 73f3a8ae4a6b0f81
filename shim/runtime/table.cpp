#include "shim/runtime/table.h"

#include <fmt/format.h>

#include "sys/printable.h"

namespace ranchshim::shim {

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) {
    cell = sys::printable(cell);
  }
  rows_.push_back(std::move(cells));
}

std::string Table::render() const {
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    // A row's last cell is not padded, so it widens nothing.
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += column + 1 < row.size() ? fmt::format("{:<{}}  ", row[column], widths[column]) : row[column];
    }
    text += '\n';
  }
  return text;
}

std::string describe_port(const netns::Publication& port) {
  return fmt::format("{}{}->{}/{}", port.host_ip ? to_string(*port.host_ip) + ":" : "",
                     port.host_port ? std::to_string(*port.host_port) : "auto", port.port,
                     to_string(port.protocol));
}

}  // namespace ranchshim::shim
