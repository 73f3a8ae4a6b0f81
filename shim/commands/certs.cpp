#include "shim/commands/commands.h"
#include "shim/exit_status.h"
#include "shim/output/json.h"
#include "shim/output/log.h"
#include "shim/output/print.h"
#include "shim/output/table.h"
#include "shim/state/registry.h"
#include "sys/text.h"
#include "sys/units.h"
#include "tenants/certificates/scan.h"
#include "tenants/places.h"
#include "tenants/storage/data_dir.h"

namespace ranchshim::shim {
namespace {

using tenants::Sighting;

bool is_ok(const Sighting& sighting) {
  return sighting.validity == tenants::Validity::ok;
}

std::string timestamp(tenants::Time time) {
  return sys::timestamp(time.time_since_epoch().count());
}

Json json_of(const Sighting& sighting) {
  const auto& certificate = sighting.certificate;
  return {{"file", sighting.file.native()},
          {"state", to_string(sighting.validity)},
          {"subject", certificate ? Json(certificate->subject) : Json()},
          {"issuer", certificate ? Json(certificate->issuer) : Json()},
          {"not_before", certificate ? Json(timestamp(certificate->not_before)) : Json()},
          {"not_after", certificate ? Json(timestamp(certificate->not_after)) : Json()},
          {"days_left", certificate ? Json(sighting.days_left) : Json()},
          {"problem", is_ok(sighting) ? Json() : Json(sighting.problem)},
          {"remedy", is_ok(sighting) ? Json() : Json(sighting.remedy)}};
}

std::string json_report(const std::vector<Sighting>& sightings) {
  Json list = Json::array();
  for (const Sighting& sighting : sightings) {
    list.push_back(json_of(sighting));
  }
  return dump_page(list);
}

std::string text_report(const std::vector<Sighting>& sightings) {
  Table table;
  table.add({"STATE", "DAYS LEFT", "FILE", "SUBJECT", "ISSUER"});
  std::string advice;
  for (const Sighting& sighting : sightings) {
    const auto& certificate = sighting.certificate;
    const std::string file = sys::is_within(sighting.file, tenants::data_mount_point)
                                 ? sighting.file.lexically_relative(tenants::data_mount_point)
                                 : sighting.file;
    table.add({std::string(to_string(sighting.validity)),
               certificate ? std::to_string(sighting.days_left) : "-", file,
               certificate ? certificate->subject : "-", certificate ? certificate->issuer : "-"});
    if (!is_ok(sighting)) {
      advice += fmt::format("\n{}: {}\n  hint: {}\n", sys::printable(file), sys::printable(sighting.problem),
                            sys::printable(sighting.remedy));
    }
  }
  return table.render() + advice;
}

}  // namespace

int certs(const CertsOptions& options) {
  const Status tenant = find_tenant(options.name, options.data_dir);
  log::set_tenant(tenant.name);
  tenants::DataDir::finish_swap(tenant.data_dir);
  const std::vector<Sighting> sightings = tenants::scan_certificates(tenant.data_dir, tenant.pid);
  if (options.json) {
    print(json_report(sightings));
  } else if (sightings.empty()) {
    log::info("there is no certificate where Rancher, k3s or RKE2 keep theirs");
  } else {
    print(text_report(sightings));
  }
  return std::all_of(sightings.begin(), sightings.end(), is_ok) ? exit_status::success : exit_status::failure;
}

}  // namespace ranchshim::shim
