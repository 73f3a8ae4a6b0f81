#include "sys/openssl.h"

#include <dlfcn.h>
#include <openssl/ssl.h>

#include "sys/error.h"

namespace ranchshim::sys {
namespace {

sys::Error unusable_openssl() {
  return sys::Error(fmt::format("cannot load OpenSSL: {}", ::dlerror()), "install libssl, or use the bundle");
}

// libssl brings libcrypto with it.
void* openssl_library() {
  static void* const library = [] {
    void* const handle = ::dlopen("libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION), RTLD_NOW);
    const auto initialise = reinterpret_cast<decltype(&OPENSSL_init_crypto)>(
        handle != nullptr ? ::dlsym(handle, "OPENSSL_init_crypto") : nullptr);
    if (initialise == nullptr) {
      throw unusable_openssl();
    }
    // The openssl.cnf in sight is the image's, written for another OpenSSL.
    initialise(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
    return handle;
  }();
  return library;
}

}  // namespace

void load_openssl() {
  openssl_library();
}

void* openssl_symbol(const char* name) {
  void* const symbol = ::dlsym(openssl_library(), name);
  if (symbol == nullptr) {
    throw unusable_openssl();
  }
  return symbol;
}

}  // namespace ranchshim::sys
