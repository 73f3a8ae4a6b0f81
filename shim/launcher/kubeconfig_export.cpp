#include "shim/launcher/kubeconfig_export.h"

#include "shim/runtime/log.h"
#include "sys/file_rights.h"
#include "sys/files.h"
#include "tenants/rootfs/links.h"

namespace ranchshim::shim {
namespace {

constexpr std::chrono::milliseconds poll_interval{500};
constexpr std::size_t max_kubeconfig_size = std::size_t{1} << 20U;

}  // namespace

KubeconfigExport::KubeconfigExport(sys::Loop& loop, const tenants::ExportedFile& file, pid_t init)
    : loop_(loop), file_(file), init_(init) {
  poll();
}

void KubeconfigExport::note_ready() {
  if (timer_) {
    poll();
  }
  // Only now, so that the last look comes a whole interval after this one.
  is_ready_ = true;
}

void KubeconfigExport::poll() {
  timer_.reset();
  const auto copy = read();
  // k3s sets the mode after it has written the text, so one look is not enough.
  if (is_ready_ && copy && copy == written_) {
    return;
  }
  if (copy && copy != written_) {
    try {
      sys::make_directories(file_.folder, 0755);
      sys::Dir::open(file_.folder)
          .replace(file_.inside.filename(), copy->text, copy->mode, sys::Durability::cached);
    } catch (const sys::Error& error) {
      log::warn(error.with_hint("that volume has no current kubeconfig; ranchshim kubeconfig prints one"));
      return;
    }
    written_ = copy;
  }
  timer_.emplace(loop_, poll_interval, [this] { poll(); });
}

std::optional<KubeconfigExport::Copy> KubeconfigExport::read() const try {
  const sys::Dir root = sys::Dir::open(fmt::format("/proc/{}/root", init_));
  const sys::BorrowedRights rights(sys::FileUser::of_process(init_));
  const sys::Path file = tenants::resolve_as_tenant(root, "/", file_.inside).relative_path();
  const auto status = root.stat(file);
  if (!status || status->st_size == 0) {
    return std::nullopt;
  }
  return Copy{root.read(file, max_kubeconfig_size), status->st_mode & DEFFILEMODE};
} catch (const sys::Error&) {
  // The run is ending, or has put something else there.
  return std::nullopt;
}

}  // namespace ranchshim::shim
