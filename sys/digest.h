// SHA-256 of a stream.
#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace ranchshim::sys {

class Digest {
 public:
  Digest();

  void add(std::string_view bytes);
  // In hex. It ends the digest.
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace ranchshim::sys
