#include "shim/launcher/gate/gate_tenants.h"

#include <fcntl.h>
#include <unistd.h>

#include "shim/launcher/gate/gate.h"
#include "tenants/state/identity.h"
#include "tenants/state/json.h"

namespace ranchshim::shim {

using tenants::Json;

namespace {

constexpr std::string_view entry_prefix = "tenant-";
// An entry is padded to this and written in place, since its lock belongs to the file.
constexpr std::size_t entry_size = 1024;

// Whoever holds a file that we cannot understand is still a tenant to take care of.
GateTenant parse_gate_tenant(std::string_view text) {
  try {
    const Json entry = Json::parse(text);
    return {entry.at("name"), entry.at("ready"), {entry.at("yet_to_take")}, entry.at("cgroups")};
  } catch (const Json::exception&) {
    return {.is_ready = true};
  }
}

}  // namespace

bool GateTenant::may_be_under(cgroups::CgroupId cgroup) const {
  return cgroups.empty() || std::ranges::find(cgroups, cgroup) != cgroups.end();
}

GateEntry::GateEntry(const sys::Path& gate, const GateTenant& tenant)
    : dir_(sys::Dir::open(gate)),
      name_(std::string(entry_prefix) + tenants::new_machine_id()),
      lock_(sys::FileLock::try_acquire(dir_, name_)),
      file_(dir_.open_file(name_, O_WRONLY)) {
  publish(tenant);
}

GateEntry::~GateEntry() {
  ::unlinkat(dir_.fd(), name_.c_str(), 0);
  try {
    // Without the gate's lock, a file that is about to be locked would pass for a dead launcher's.
    if (const sys::Fd lock = try_lock_gate(dir_)) {
      for (const std::string& name : dir_.list()) {
        if (name.starts_with(entry_prefix) && !sys::is_locked(dir_, name)) {
          ::unlinkat(dir_.fd(), name.c_str(), 0);
        }
      }
    }
  } catch (const sys::Error&) {
    return;  // the next tenant to end tries again
  }
}

void GateEntry::publish(const GateTenant& tenant) const {
  const std::string text = fmt::format("{:<{}}\n",
                                       tenants::dump_line({{"name", tenant.name},
                                                           {"ready", tenant.is_ready},
                                                           {"yet_to_take", tenant.yet_to_take.count},
                                                           {"cgroups", tenant.cgroups}}),
                                       entry_size - 1);
  sys::check(::pwrite(file_.get(), text.data(), text.size(), 0), "write {}/{}", dir_.path(), name_);
}

std::vector<GateTenant> read_gate_tenants(const sys::Path& gate, const GateEntry* skipped) {
  std::vector<GateTenant> tenants;
  const auto dir = sys::Dir::open_if_exists(gate);
  for (const std::string& name : dir ? dir->list() : std::vector<std::string>{}) {
    if (!name.starts_with(entry_prefix) || (skipped != nullptr && name == skipped->file_name())) {
      continue;
    }
    if (const auto text = sys::is_locked(*dir, name) ? dir->read_if_exists(name) : std::nullopt) {
      tenants.push_back(parse_gate_tenant(*text));
    }
  }
  return tenants;
}

}  // namespace ranchshim::shim
