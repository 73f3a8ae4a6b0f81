// Wakes a launcher when something that it depends on may have changed on the node: its data directory, its
// runtime entry, the gate, the resolvers or a mount point of its tenant.
#pragma once

#include <optional>
#include <vector>

#include "shim/launcher/held_reservation.h"
#include "sys/directory_watch.h"
#include "sys/events.h"

namespace ranchshim::shim {

class DriftWatch {
 public:
  // `on_change` comes at most once a second. If it throws, it comes again a little later.
  DriftWatch(sys::Loop& loop, const HeldReservation& held, sys::Path gate, sys::Callback on_change);

  // What has become of the data directory, unless it is where it was. It touches no disk.
  [[nodiscard]] std::optional<sys::Error> find_moved_data() const;

 private:
  void listen();
  void look();
  void arm();
  [[nodiscard]] sys::Path locate_state_dir() const;

  sys::Loop& loop_;
  const HeldReservation& held_;
  sys::Path gate_;
  sys::Callback on_change_;
  sys::Fd notifications_ = sys::DirectoryWatch::open_notifications();
  sys::Path state_dir_ = locate_state_dir();
  // Opened once, since a volume may hang later.
  sys::DirectoryWatch storage_;
  // Opened again after each change, since these are made again.
  sys::DirectoryWatch node_files_;
  std::optional<sys::Watch> watch_;
  std::optional<sys::Timer> next_look_;
  std::string last_failure_;
};

}  // namespace ranchshim::shim
