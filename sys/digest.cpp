#include "sys/digest.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "sys/error.h"
#include "sys/openssl.h"

namespace ranchshim::sys {
namespace {

void require(bool holds) {
  if (!holds) {
    throw Error("cannot compute a SHA-256 digest: OpenSSL failed");
  }
}

}  // namespace

Digest::Digest() : context_(OPENSSL(EVP_MD_CTX_new)(), OPENSSL(EVP_MD_CTX_free)) {
  require(context_ && OPENSSL(EVP_DigestInit_ex)(context_.get(), OPENSSL(EVP_sha256)(), nullptr) == 1);
}

void Digest::add(std::string_view bytes) {
  require(OPENSSL(EVP_DigestUpdate)(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Digest::finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
  require(OPENSSL(EVP_DigestFinal_ex)(context_.get(), bytes.data(), nullptr) == 1);
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace ranchshim::sys
