#include "sys/file_rights.h"

#include <grp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/error.h"

namespace ranchshim::sys {
namespace {

// The capabilities over files go, and come back, with the uid. The parent-death signal would only go.
void switch_to(FileUser user) noexcept {
  int death_signal = 0;
  ::prctl(PR_GET_PDEATHSIG, &death_signal);
  ::setfsgid(user.gid);
  ::setfsuid(user.uid);
  ::prctl(PR_SET_PDEATHSIG, death_signal);
}

}  // namespace

FileUser FileUser::of_process(pid_t pid) {
  struct stat status {};
  check(::stat(fmt::format("/proc/{}", pid).c_str(), &status), "inspect process {}", pid);
  return {status.st_uid, status.st_gid};
}

BorrowedRights::BorrowedRights(FileUser user) : borrowed_(user.uid != 0) {
  if (!borrowed_) {
    return;
  }
  saved_groups_.resize(static_cast<std::size_t>(check(::getgroups(0, nullptr), "read our groups")));
  check(::getgroups(static_cast<int>(saved_groups_.size()), saved_groups_.data()), "read our groups");
  check(::setgroups(0, nullptr), "drop our groups");
  switch_to(user);
  // Only a second call tells whether the first worked.
  if (static_cast<uid_t>(::setfsuid(user.uid)) != user.uid) {
    throw Error::system(EPERM, fmt::format("read files as user {}", user.uid));
  }
}

BorrowedRights::~BorrowedRights() {
  if (borrowed_) {
    switch_to({::geteuid(), ::getegid()});
    ::setgroups(saved_groups_.size(), saved_groups_.data());
  }
}

}  // namespace ranchshim::sys
