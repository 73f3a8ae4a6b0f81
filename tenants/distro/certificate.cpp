#include "tenants/distro/certificate.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "sys/openssl.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view begin_mark = "-----BEGIN CERTIFICATE-----";
constexpr std::string_view end_mark = "-----END CERTIFICATE-----";

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// Empty where the text is not base64. Padding comes out as zeros, which DER's own lengths leave unread.
std::string from_base64(std::string_view text) {
  std::string digits;
  for (const std::string_view line : sys::split(text)) {
    digits += line;
  }
  std::string bytes(digits.size(), '\0');
  const int size = OPENSSL(EVP_DecodeBlock)(reinterpret_cast<unsigned char*>(bytes.data()), bytes_of(digits),
                                            static_cast<int>(digits.size()));
  bytes.resize(static_cast<std::size_t>(std::max(size, 0)));
  return bytes;
}

std::optional<std::string> text_of(const X509_NAME* name) {
  const std::unique_ptr<BIO, int (*)(BIO*)> memory(OPENSSL(BIO_new)(OPENSSL(BIO_s_mem)()), OPENSSL(BIO_free));
  if (!memory || OPENSSL(X509_NAME_print_ex)(memory.get(), name, 0, XN_FLAG_RFC2253) < 0) {
    return std::nullopt;
  }
  std::string text(OPENSSL(BIO_ctrl_pending)(memory.get()), '\0');
  OPENSSL(BIO_read)(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::optional<Time> time_of(const ASN1_TIME* time) {
  std::tm fields{};
  if (OPENSSL(ASN1_TIME_to_tm)(time, &fields) != 1) {
    return std::nullopt;
  }
  return Time(std::chrono::seconds(::timegm(&fields)));
}

std::optional<Certificate> from_der(std::string_view der) {
  const unsigned char* cursor = bytes_of(der);
  const std::unique_ptr<X509, void (*)(X509*)> x509(OPENSSL(d2i_X509)(nullptr, &cursor, std::ssize(der)),
                                                    OPENSSL(X509_free));
  if (!x509) {
    return std::nullopt;
  }
  const auto subject = text_of(OPENSSL(X509_get_subject_name)(x509.get()));
  const auto issuer = text_of(OPENSSL(X509_get_issuer_name)(x509.get()));
  const auto not_before = time_of(OPENSSL(X509_get0_notBefore)(x509.get()));
  const auto not_after = time_of(OPENSSL(X509_get0_notAfter)(x509.get()));
  if (!subject || !issuer || !not_before || !not_after) {
    return std::nullopt;
  }
  return Certificate{*subject, *issuer, *not_before, *not_after, OPENSSL(X509_check_ca)(x509.get()) == 1};
}

// Block by block, so that a damaged one hides none after it.
CertificateFile from_pem(std::string_view text) {
  CertificateFile file;
  std::size_t number = 0;
  for (std::size_t start = text.find(begin_mark); start != std::string_view::npos;
       start = text.find(begin_mark)) {
    text.remove_prefix(start + begin_mark.size());
    ++number;
    const std::size_t end = std::min(text.find("-----"), text.size());
    auto certificate =
        text.substr(end).starts_with(end_mark) ? from_der(from_base64(text.substr(0, end))) : std::nullopt;
    if (certificate) {
      file.certificates.push_back(std::move(*certificate));
    } else if (!file.damage) {
      file.damage = fmt::format("its certificate number {} is damaged", number);
    }
  }
  return file;
}

}  // namespace

CertificateFile parse_certificates(std::string_view bytes) {
  const auto holds = [&](std::string_view mark) { return bytes.find(mark) != std::string_view::npos; };
  CertificateFile file;
  if (holds(begin_mark)) {
    file = from_pem(bytes);
  } else if (auto certificate = from_der(bytes)) {
    file.certificates.push_back(std::move(*certificate));
  } else if (holds(end_mark) || !(holds(" KEY-----") || holds(" PARAMETERS-----"))) {
    file.damage = bytes.empty() ? "it is empty" : "it holds no certificate";
  }
  OPENSSL(ERR_clear_error)();
  return file;
}

CertificateFile parse_secret(std::string_view json) {
  // Without exceptions, whose text would quote the file.
  const auto secret = nlohmann::json::parse(json, nullptr, false);
  const nlohmann::json::json_pointer field("/data/tls.crt");
  if (!secret.contains(field) || !secret[field].is_string()) {
    return {{}, "it is not a TLS Secret in JSON"};
  }
  return parse_certificates(from_base64(secret[field].get<std::string>()));
}

}  // namespace ranchshim::tenants
