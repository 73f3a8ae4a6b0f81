// Loads OpenSSL when it is first used. Relocating it took a seventh of a launch, and most launches never call
// it. It stays the distribution's shared library, for its security updates.
#pragma once

namespace ranchshim::sys {

// Call it before a chroot, or the library would be the tenant's. A process that forks many users of OpenSSL
// saves each of them the work.
void load_openssl();

// Null is never returned.
void* openssl_symbol(const char* name);

}  // namespace ranchshim::sys

// The function of that name: OPENSSL(SSL_CTX_new)(method).
// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): only a macro has both the name and the type
#define OPENSSL(function) \
  (reinterpret_cast<decltype(&::function)>(::ranchshim::sys::openssl_symbol(#function)))
