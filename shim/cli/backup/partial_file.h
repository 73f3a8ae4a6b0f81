// A file that gets its name only once it is whole. Until then it is NAME.partial, which an error or a
// signal removes, and which the next draft of that name removes after a kill. A process has one at a time.
#pragma once

#include <string>

#include "sys/directory.h"

namespace ranchshim::shim {

inline constexpr const char* draft_suffix = ".partial";

// A backup that was killed leaves its draft. False where one still writes it.
bool remove_draft_unless_in_use(const sys::Dir& folder, const std::string& name);

class PartialFile {
 public:
  explicit PartialFile(const sys::Path& path);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  [[nodiscard]] int fd() const { return file_.get(); }
  // Durable on return.
  void publish();

 private:
  [[nodiscard]] bool is_still_ours() const;

  sys::Dir folder_;
  std::string name_;
  std::string draft_name_;
  sys::Fd file_;
};

}  // namespace ranchshim::shim
