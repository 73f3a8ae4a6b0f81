#include "shim/cli/backup/partial_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

namespace ranchshim::shim {
namespace {

// For the signal handler.
std::atomic<int> doomed_folder{-1};
std::atomic<const char*> doomed_name{nullptr};

extern "C" void remove_draft_and_exit(int signal) {
  if (const char* const name = doomed_name) {
    ::unlinkat(doomed_folder, name, 0);
  }
  ::_exit(128 + signal);
}

void remove_on_signals(const sys::Dir& folder, const std::string& name) {
  doomed_folder = folder.fd();
  doomed_name = name.c_str();
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    // As under nohup.
    if (std::signal(signal, remove_draft_and_exit) == SIG_IGN) {
      static_cast<void>(std::signal(signal, SIG_IGN));
    }
  }
}

sys::Error taken(const sys::Path& path) {
  return sys::Error(fmt::format("another backup is writing {}", path), "wait for it, or choose another file",
                    EBUSY);
}

}  // namespace

bool remove_draft_unless_in_use(const sys::Dir& folder, const std::string& name) {
  if (const auto status = folder.stat(name); status && S_ISREG(status->st_mode)) {
    const sys::Fd file = folder.open_file(name, O_RDONLY | O_NONBLOCK);
    if (::flock(file.get(), LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
      return false;
    }
  }
  ::unlinkat(folder.fd(), name.c_str(), 0);
  return true;
}

PartialFile::PartialFile(const sys::Path& path)
    : folder_(sys::Dir::open(path.parent_path())), name_(path.filename()), draft_name_(name_ + draft_suffix) {
  // The rename would replace a device or a link, where the user meant what it leads to.
  if (const auto status = folder_.stat(name_); status && !S_ISREG(status->st_mode)) {
    throw sys::Error(fmt::format("cannot write {}: it is there, and is not a regular file", path),
                     "name a file, or use --to - and redirect that");
  }
  if (!remove_draft_unless_in_use(folder_, draft_name_)) {
    throw taken(folder_.path() / draft_name_);
  }
  file_ = folder_.open_file(draft_name_, O_WRONLY | O_CREAT | O_EXCL, 0600);
  ::flock(file_.get(), LOCK_EX | LOCK_NB);
  remove_on_signals(folder_, draft_name_);
}

PartialFile::~PartialFile() {
  doomed_name = nullptr;
  if (is_still_ours()) {
    ::unlinkat(folder_.fd(), draft_name_.c_str(), 0);
  }
}

void PartialFile::publish() {
  sys::check(::fsync(file_.get()), "write {}/{}", folder_.path(), name_);
  if (!is_still_ours()) {
    throw taken(folder_.path() / draft_name_);
  }
  sys::check(::renameat(folder_.fd(), draft_name_.c_str(), folder_.fd(), name_.c_str()), "create {}/{}",
             folder_.path(), name_);
  folder_.sync();
}

// A backup that began between our open and our lock has taken the draft for a stale one.
bool PartialFile::is_still_ours() const {
  struct stat ours {};
  struct stat named {};
  return ::fstat(file_.get(), &ours) == 0 &&
         ::fstatat(folder_.fd(), draft_name_.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
         ours.st_ino == named.st_ino;
}

}  // namespace ranchshim::shim
