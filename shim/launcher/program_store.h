// The node's store of programs that k3s has extracted, by the SHA-256 of the k3s file. No tenant takes part
// in filling it.
#pragma once

#include <string>

#include "sys/fd.h"
#include "sys/path.h"

namespace ranchshim::shim {

// Extracts them unless they are there, and returns their key. It can take seconds, so it is for a worker.
std::string fill_program_store(const sys::Path& k3s);

// They stay for as long as the descriptor is open.
sys::Fd hold_programs(const std::string& key);

// Deletes those that nobody holds, unless a start has just asked for them.
void clean_program_store();

}  // namespace ranchshim::shim
