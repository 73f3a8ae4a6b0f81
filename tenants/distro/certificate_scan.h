// Finds a tenant's certificates in the places of every profile, and judges them. It only reads, and follows
// a symlink only as far as that stays in the folder from which the search set out.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "sys/path.h"
#include "tenants/distro/certificate.h"

namespace ranchshim::tenants {

enum class Validity { ok, expiring, expired, not_yet_valid, unreadable };

std::string_view to_string(Validity validity);

// One certificate, or one file that cannot be read.
struct CertificateStatus {
  sys::Path file;  // as the tenant sees it
  Validity validity = Validity::unreadable;
  std::optional<Certificate> certificate{};
  std::int64_t days_left = 0;  // rounded down
  std::string problem{};       // empty where it is ok
  std::string remedy{};
};

// Whether any of the places exists. That takes a few system calls, and no OpenSSL.
bool may_have_certificates(const sys::Path& data_dir, std::optional<pid_t> init);
// `init` is that of a running tenant, through which the volumes mounted into it can be seen.
std::vector<CertificateStatus> scan_certificates(const sys::Path& data_dir, std::optional<pid_t> init);

}  // namespace ranchshim::tenants
