#include "tenants/backup/digest.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "sys/error.h"

namespace ranchshim::tenants {
namespace {

void require(bool holds) {
  if (!holds) {
    throw sys::Error("cannot compute a SHA-256 digest: OpenSSL failed");
  }
}

EVP_MD_CTX* new_context() {
  // The openssl.cnf in sight is the image's, written for another OpenSSL.
  require(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) == 1);
  return EVP_MD_CTX_new();
}

}  // namespace

Digest::Digest() : context_(new_context(), EVP_MD_CTX_free) {
  require(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

void Digest::add(std::string_view bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Digest::finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
  require(EVP_DigestFinal_ex(context_.get(), bytes.data(), nullptr) == 1);
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

void for_zeros(std::uint64_t length, const std::function<void(std::string_view)>& take) {
  static const std::string zeros(std::size_t{64} << 10U, '\0');
  while (length > 0) {
    const std::string_view piece = std::string_view(zeros).substr(0, length);
    take(piece);
    length -= piece.size();
  }
}

}  // namespace ranchshim::tenants
