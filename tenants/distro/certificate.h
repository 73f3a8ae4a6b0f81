// Certificates in a file's bytes. Nothing else of those bytes comes out, for they may hold a key.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ranchshim::tenants {

using Time = std::chrono::sys_seconds;

struct Certificate {
  // As RFC 2253 writes them, which is printable ASCII.
  std::string subject;
  std::string issuer;
  Time not_before;
  Time not_after;
  bool is_authority = false;
};

struct CertificateFile {
  std::vector<Certificate> certificates;
  // What is wrong with the rest of it.
  std::optional<std::string> damage;
};

// PEM or DER. A file of keys alone holds no certificate, and is not damaged.
CertificateFile parse_certificates(std::string_view bytes);
// A Kubernetes TLS Secret in JSON, as dynamic-cert.json is.
CertificateFile parse_secret(std::string_view json);

}  // namespace ranchshim::tenants
