#include "shim/launcher/program_store.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <ctime>

#include "sys/digest.h"
#include "sys/files.h"
#include "sys/mounts.h"
#include "sys/printable.h"
#include "sys/process.h"
#include "sys/text.h"
#include "tenants/distro/shared_programs.h"
#include "tenants/places.h"

namespace ranchshim::shim {
namespace {

using tenants::Extraction;

// No user, and no tenant, has it.
constexpr uid_t extracting_user = 0x7ffe0000;
constexpr const char* draft_folder = ".draft";
constexpr std::time_t seconds_until_held = 60;

// One process at a time fills or cleans the store.
constexpr const char* store_lock = "store";

// Nothing where `operation` has LOCK_NB, and another has the lock.
std::optional<sys::Fd> lock(const std::string& name, int operation) {
  sys::make_directories(tenants::program_locks, 0700);
  sys::Fd file = sys::Dir::open(tenants::program_locks).open_file(name, O_RDONLY | O_CREAT, 0600);
  const auto result = TEMP_FAILURE_RETRY(::flock(file.get(), operation));
  if (result < 0 && errno == EWOULDBLOCK) {
    return std::nullopt;
  }
  sys::check(result, "lock {}/{}", tenants::program_locks, name);
  return file;
}

std::string digest_of(const sys::Fd& file) {
  sys::Digest digest;
  std::string block(std::size_t{1} << 20U, '\0');
  ::lseek(file.get(), 0, SEEK_SET);
  while (const ssize_t size =
             sys::check(::read(file.get(), block.data(), block.size()), "read the k3s file")) {
    digest.add({block.data(), static_cast<std::size_t>(size)});
  }
  return digest.finish();
}

// With no rights, no network and nothing of the tenant's: not its settings, its environment or its files.
int become_extractor(const sys::Fd& k3s, const sys::Path& home, int output) try {
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  sys::set_propagation("/", MS_PRIVATE | MS_REC);
  sys::bind_tree(home, Extraction::home);
  for (const sys::Path folder : Extraction::hidden) {
    if (sys::stat_path(folder)) {
      sys::mount_filesystem("tmpfs", folder, MS_RDONLY);
    }
  }
  ::umask(022);
  sys::check(::chdir("/") | ::setgroups(0, nullptr) | ::setgid(extracting_user) | ::setuid(extracting_user) |
                 ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) | ::prctl(PR_SET_PDEATHSIG, SIGKILL),
             "give up root");
  sys::reset_signals();
  const std::vector<std::string> command(Extraction::command.begin(), Extraction::command.end());
  const std::vector<std::string> environment{fmt::format("HOME={}", Extraction::home), "USER=ranchshim"};
  // The very file that was hashed.
  return sys::check(::fexecve(k3s.get(), sys::c_strings(command).data(), sys::c_strings(environment).data()),
                    "run it");
} catch (const sys::Error& error) {
  ::dprintf(output, "%s", error.what());
  return 1;
}

// A change of owner also clears any setuid bit.
void give_to_root(const sys::Dir& folder) {
  for (const std::string& name : folder.list()) {
    sys::check(::fchownat(folder.fd(), name.c_str(), 0, 0, AT_SYMLINK_NOFOLLOW), "set the owner of {}/{}",
               folder.path(), name);
    const mode_t mode = folder.stat(name).value().st_mode;
    if (S_ISDIR(mode)) {
      give_to_root(folder.subdir(name));
    } else if (const auto file = S_ISREG(mode) ? folder.open_regular_if_exists(name) : std::nullopt) {
      sys::check(::fsync(file->get()), "write {}/{}", folder.path(), name);
    }
  }
  folder.sync();
}

void extract(const sys::Fd& k3s, const sys::Dir& store, const std::string& key) {
  const sys::Dir home = store.make_subdir(draft_folder, 0700);
  sys::check(::fchown(home.fd(), extracting_user, extracting_user), "set the owner of {}", home.path());
  const sys::Fd output = sys::make_memory_file("k3s");
  // In a PID namespace, so that nothing of it outlives the wait.
  sys::Child extractor(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC,
                       [&] { return become_extractor(k3s, home.path(), output.get()); });
  if (const int status = extractor.wait().number(); status != 0) {
    throw sys::Error(fmt::format("it exits with status {}: {}", status,
                                 sys::printable(sys::trim(sys::read_file(output.proc_path())))));
  }
  if (digest_of(k3s) != key) {
    throw sys::Error("its file is being rewritten");
  }
  give_to_root(home);
  const sys::Path result = Extraction::result;
  static_cast<void>(tenants::describe_extraction(key, home.subdir(result)));
  sys::check(
      ::renameat(home.subdir(result.parent_path()).fd(), result.filename().c_str(), store.fd(), key.c_str()),
      "create {}/{}", store.path(), key);
  store.sync();
}

// By way of the draft's name, so that a kill leaves no half of an extraction under a key.
void remove_unused(const sys::Dir& store) {
  store.remove_tree(draft_folder);
  for (const std::string& key : store.list()) {
    const sys::Dir folder = store.subdir(key);
    if (std::abs(std::time(nullptr) - folder.stat(".").value().st_mtime) >= seconds_until_held &&
        lock(key, LOCK_EX | LOCK_NB)) {
      sys::check(::renameat(store.fd(), key.c_str(), store.fd(), draft_folder), "remove {}", folder.path());
      sys::Dir::open(tenants::program_locks).remove_tree(key);
      store.remove_tree(draft_folder);
    }
  }
}

}  // namespace

std::string fill_program_store(const sys::Path& k3s) {
  sys::make_directories(tenants::program_store, 0755);
  const sys::Fd file = sys::open_file(k3s, O_RDONLY | O_NONBLOCK);
  std::string key = digest_of(file);
  const auto turn = lock(store_lock, LOCK_EX);
  const sys::Dir store = sys::Dir::open(tenants::program_store);
  ::utimensat(store.fd(), key.c_str(), nullptr, 0);
  remove_unused(store);
  if (!store.stat(key)) {
    try {
      extract(file, store, key);
    } catch (const sys::Error&) {
      store.remove_tree(draft_folder);
      throw;
    }
    ::utimensat(store.fd(), key.c_str(), nullptr, 0);
    store.remove_tree(draft_folder);
  }
  return key;
}

sys::Fd hold_programs(const std::string& key) {
  auto hold = lock(key, LOCK_SH | LOCK_NB);
  if (!hold) {
    throw sys::Error("they are just being deleted");
  }
  return std::move(*hold);
}

void clean_program_store() {
  // Whoever has the lock cleans too.
  if (const auto turn =
          sys::stat_path(tenants::program_store) ? lock(store_lock, LOCK_EX | LOCK_NB) : std::nullopt) {
    remove_unused(sys::Dir::open(tenants::program_store));
  }
}

}  // namespace ranchshim::shim
