#include "tenants/name.h"

#include <arpa/inet.h>

#include <string>

#include "sys/error.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t max_label_size = 63;

}  // namespace

bool is_label(std::string_view text) {
  return !text.empty() && text.size() <= max_label_size && text.front() != '-' && text.back() != '-' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

bool is_host(std::string_view text) {
  in6_addr ipv6{};
  const bool is_name = !text.empty() && sys::lower_case(text).find_first_not_of(
                                            "abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string::npos;
  return is_name || ::inet_pton(AF_INET6, std::string(text).c_str(), &ipv6) == 1;
}

void require_valid_name(std::string_view name) {
  if (!is_label(name)) {
    throw sys::Error(fmt::format("\"{}\" is not a tenant name", name),
                     "use up to 63 lower-case letters, digits and hyphens, with no hyphen at either end");
  }
}

}  // namespace ranchshim::tenants
