// Which tenant files a list of paths stands for.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sys/path.h"

namespace ranchshim::tenants {

// Hears of each path before it is looked at, which on a hung mount never ends.
using FileListener = std::function<void(const sys::Path&)>;

// A file stands for itself and a directory for its *.toml files, in order. Hidden ones are left out: they
// are an editor's locks and a ConfigMap's inner folders. A file reached twice counts once.
std::vector<sys::Path> tenant_files(
    std::span<const sys::Path> paths, const FileListener& on_file = [](const sys::Path&) {});

}  // namespace ranchshim::tenants
