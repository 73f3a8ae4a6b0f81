#include "shim/launcher/version_query.h"

#include <unistd.h>

#include "shim/runtime/log.h"
#include "sys/files.h"

namespace ranchshim::shim {

VersionQuery::VersionQuery(sys::Loop& loop, const SandboxResources& held, const tenants::RunSpec& spec)
    : output_(sys::make_memory_file("version")),
      sandbox_(loop, held, spec, {output_.get(), output_.get()}, {[] {}, [this] { sandbox_.kill(); }}),
      deadline_(loop, spec.health.start_timeout, [this] { sandbox_.kill(); }) {}

std::optional<tenants::Version> VersionQuery::conclude(sys::ExitStatus init_status) {
  std::string text(4096, '\0');
  try {
    static_cast<void>(sandbox_.conclude(init_status));
    text.resize(static_cast<std::size_t>(
        sys::check(::pread(output_.get(), text.data(), text.size(), 0), "read the version")));
  } catch (const sys::Error& error) {
    // Whatever is wrong with the sandbox, the run itself will say.
    log::debug("cannot ask for the version: {}", error.what());
  }
  return tenants::parse_version_output(text);
}

}  // namespace ranchshim::shim
