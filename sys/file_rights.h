// Reading another process's files with that process's rights instead of root's.
#pragma once

#include <sys/types.h>

#include <vector>

namespace ranchshim::sys {

struct FileUser {
  uid_t uid = 0;
  gid_t gid = 0;

  static FileUser of_process(pid_t pid);
};

// While it lasts, root opens files as that user alone could. A symlink of the user's then gains it nothing.
class BorrowedRights {
 public:
  explicit BorrowedRights(FileUser user);
  BorrowedRights(const BorrowedRights&) = delete;
  BorrowedRights& operator=(const BorrowedRights&) = delete;
  ~BorrowedRights();

 private:
  bool borrowed_;
  std::vector<gid_t> saved_groups_;
};

}  // namespace ranchshim::sys
