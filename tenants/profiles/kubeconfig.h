// Turns the admin kubeconfig that a tenant wrote into one that works from outside.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ranchshim::tenants {

struct KubeconfigTarget {
  std::string_view tenant;
  std::string_view host;
  std::uint16_t port = 0;
  // The names that the tenant was told to put in its certificate.
  std::span<const std::string> tls_names;
};

// Keeps only the credentials that are written out in the current context. The tenant controls the
// file, and anything else in it could make the administrator's kubectl run a program or send a file.
std::string published_kubeconfig(std::string_view yaml, std::string_view source,
                                 const KubeconfigTarget& target);

}  // namespace ranchshim::tenants
