// SHA-256 of a stream.
#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace ranchshim::tenants {

class Digest {
 public:
  Digest();

  void add(std::string_view bytes);
  // In hex. It ends the digest.
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

// Hands over what a hole of that length reads as, in pieces.
void for_zeros(std::uint64_t length, const std::function<void(std::string_view)>& take);

}  // namespace ranchshim::tenants
