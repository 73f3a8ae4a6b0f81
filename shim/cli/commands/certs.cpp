#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "shim/runtime/table.h"
#include "sys/printable.h"
#include "sys/units.h"
#include "tenants/distro/certificate_scan.h"
#include "tenants/places.h"
#include "tenants/state/data_dir.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/json.h"
#include "tenants/state/registry.h"

namespace ranchshim::shim {

using tenants::Json;

namespace {

using tenants::CertificateStatus;

bool is_ok(const CertificateStatus& found) {
  return found.validity == tenants::Validity::ok;
}

std::string timestamp(tenants::Time time) {
  return sys::timestamp(time.time_since_epoch().count());
}

Json json_of(const CertificateStatus& found) {
  const auto& certificate = found.certificate;
  return {{"file", found.file.native()},
          {"state", to_string(found.validity)},
          {"subject", certificate ? Json(certificate->subject) : Json()},
          {"issuer", certificate ? Json(certificate->issuer) : Json()},
          {"not_before", certificate ? Json(timestamp(certificate->not_before)) : Json()},
          {"not_after", certificate ? Json(timestamp(certificate->not_after)) : Json()},
          {"days_left", certificate ? Json(found.days_left) : Json()},
          {"problem", is_ok(found) ? Json() : Json(found.problem)},
          {"remedy", is_ok(found) ? Json() : Json(found.remedy)}};
}

std::string json_report(const std::vector<CertificateStatus>& statuses) {
  Json list = Json::array();
  for (const CertificateStatus& found : statuses) {
    list.push_back(json_of(found));
  }
  return tenants::dump_page(list);
}

std::string text_report(const std::vector<CertificateStatus>& statuses) {
  Table table;
  table.add({"STATE", "DAYS LEFT", "FILE", "SUBJECT", "ISSUER"});
  std::string advice;
  for (const CertificateStatus& found : statuses) {
    const auto& certificate = found.certificate;
    const std::string file = sys::is_within(found.file, tenants::data_mount_point)
                                 ? found.file.lexically_relative(tenants::data_mount_point)
                                 : found.file;
    table.add({std::string(to_string(found.validity)), certificate ? std::to_string(found.days_left) : "-",
               file, certificate ? certificate->subject : "-", certificate ? certificate->issuer : "-"});
    if (!is_ok(found)) {
      advice += fmt::format("\n{}: {}\n  hint: {}\n", sys::printable(file), sys::printable(found.problem),
                            sys::printable(found.remedy));
    }
  }
  return table.render() + advice;
}

}  // namespace

int certs(const CertsOptions& options) {
  const tenants::Status tenant = tenants::find_tenant(options.name, options.data_dir);
  log::set_tenant(tenant.name);
  tenants::DataDir::finish_swap(tenant.data_dir);
  const std::vector<CertificateStatus> statuses = tenants::scan_certificates(tenant.data_dir, tenant.pid);
  if (options.json) {
    print(json_report(statuses));
  } else if (statuses.empty()) {
    log::info("there is no certificate where Rancher, k3s or RKE2 keep theirs");
  } else {
    print(text_report(statuses));
  }
  return std::all_of(statuses.begin(), statuses.end(), is_ok) ? tenants::exit_status::success
                                                              : tenants::exit_status::failure;
}

}  // namespace ranchshim::shim
