// What a hole in a file reads as.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace ranchshim::tenants {

// Hands over that many, in pieces.
inline void for_zeros(std::uint64_t length, const std::function<void(std::string_view)>& take) {
  static const std::string zeros(std::size_t{64} << 10U, '\0');
  while (length > 0) {
    const std::string_view piece = std::string_view(zeros).substr(0, length);
    take(piece);
    length -= piece.size();
  }
}

}  // namespace ranchshim::tenants
