// A folder that lasts for one test, and a way to read the error that a call throws.
#pragma once

#include <cstdlib>
#include <fstream>
#include <string>

#include "sys/error.h"
#include "sys/path.h"

namespace ranchshim::test {

class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "ranchshim-unit-XXXXXX";
    sys::check(::mkdtemp(name.data()) != nullptr ? 0 : -1, "create {}", name);
    path_ = std::filesystem::canonical(name);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const sys::Path& path() const { return path_; }

  sys::Path write(const sys::Path& relative, std::string_view content) const {
    sys::Path file = path_ / relative;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << content;
    return file;
  }

 private:
  sys::Path path_;
};

// "message | hint", or "no error".
template <typename Call>
std::string error_of(const Call& call) {
  try {
    static_cast<void>(call());
  } catch (const sys::Error& error) {
    return std::string(error.what()) + " | " + error.hint();
  }
  return "no error";
}

}  // namespace ranchshim::test
