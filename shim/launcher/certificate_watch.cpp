#include "shim/launcher/certificate_watch.h"

#include "shim/runtime/log.h"
#include "sys/printable.h"
#include "sys/text.h"
#include "tenants/distro/certificate_scan.h"

namespace ranchshim::shim {
namespace {

using tenants::CertificateStatus;

constexpr std::chrono::hours scan_period{1};

// A line with the soonest expiry, and then any warning and its hint. Unreadable files are left to `certs`,
// since a tenant that starts may be half-way through writing one.
std::string summarize(std::vector<CertificateStatus> statuses) {
  std::erase_if(statuses, [](const CertificateStatus& found) { return !found.certificate; });
  if (statuses.empty()) {
    return {};
  }
  std::stable_sort(statuses.begin(), statuses.end(),
                   [](const CertificateStatus& left, const CertificateStatus& right) {
                     return left.certificate->not_after < right.certificate->not_after;
                   });
  std::string summary =
      fmt::format("{}\n", statuses.front().certificate->not_after.time_since_epoch().count());
  std::erase_if(statuses,
                [](const CertificateStatus& found) { return found.validity == tenants::Validity::ok; });
  if (!statuses.empty()) {
    const CertificateStatus& worst = statuses.front();
    const std::size_t others = statuses.size() - 1;
    summary +=
        fmt::format("certificate {}: {}{}\n{}", sys::printable(worst.file.native()), worst.problem,
                    others == 0 ? "" : fmt::format("; ranchshim certs shows {} more", others), worst.remedy);
  }
  return summary;
}

}  // namespace

void CertificateWatch::scan(pid_t init) {
  next_scan_.emplace(loop_, scan_period, [this, init] { scan(init); });
  worker_.reset();
  const auto give_up = [](const sys::Error& error) {
    log::warn(sys::Error(fmt::format("cannot check the certificates: {}", error.what())));
  };
  try {
    worker_.emplace(loop_, [&](std::span<const sys::Fd>) {
      return tenants::may_have_certificates(data_dir_, init)
                 ? summarize(tenants::scan_certificates(data_dir_, init))
                 : "";
    });
    worker_->run({}, [this, give_up](const std::string& summary, const std::optional<sys::Error>& error) {
      error ? give_up(*error) : take(summary);
      worker_.reset();
    });
  } catch (const sys::Error& error) {
    give_up(error);
  }
}

void CertificateWatch::scan_soon(pid_t init) {
  next_scan_.emplace(loop_, std::chrono::milliseconds(100), [this, init] { scan(init); });
}

void CertificateWatch::pause() {
  next_scan_.reset();
}

void CertificateWatch::take(std::string_view summary) {
  std::vector<std::string_view> lines = sys::split(summary, "\n");
  lines.resize(3);
  soonest_expiry_ = sys::parse_number<std::int64_t>(lines[0]);
  if (std::exchange(last_warning_, lines[1]) == lines[1]) {
    return;
  }
  if (lines[1].empty()) {
    log::info("no certificate needs attention any more");
  } else {
    log::write(log::Level::warn, lines[1], lines[2]);
  }
}

}  // namespace ranchshim::shim
