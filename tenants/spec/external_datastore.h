// Whether a server keeps its cluster's objects somewhere other than in its own etcd or SQLite.
#pragma once

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// By its settings. The identity record keeps the answer, since a backup has no tenant file to read.
bool names_external_datastore(const Plan& plan);

// By the record, and by the files: a record that an earlier release wrote does not say.
bool has_external_datastore(const sys::Path& data_dir, const Identity& identity);

}  // namespace ranchshim::tenants
