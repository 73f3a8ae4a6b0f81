// A tenant's output on disk: numbered files, of which the highest is being written. None is ever renamed,
// so a reader can tell where it is and what it has missed. No symlink is followed. Beside each lies a file of
// times, with a line "OFFSET SECONDS" wherever the second has changed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <ctime>
#include <map>
#include "sys/directory.h"
#include "sys/units.h"

namespace ranchshim::shim {

inline constexpr sys::Bytes default_log_size = sys::mebibytes(32);
inline constexpr sys::Bytes least_log_size{64U << 10U};

class RotatingLog {
 public:
  // The files together never hold more than `limit`.
  RotatingLog(sys::Path data_dir, sys::Bytes limit);

  // What cannot be written is dropped and the error thrown. The file then says how much is missing, once
  // writing works again.
  void write(std::string_view text);

 private:
  void append(std::string_view& text);
  // The bytes that the current file can still take; none where it is gone.
  [[nodiscard]] std::uint64_t room() const;
  void open_next();
  void open_times(const sys::Dir& folder, std::uint64_t number);
  void note_time();

  sys::Path data_dir_;
  std::uint64_t times_limit_;
  std::uint64_t file_limit_;
  sys::Fd file_;
  sys::Fd times_;
  std::time_t noted_time_ = 0;
  sys::Path path_;
  std::uint64_t lost_ = 0;
};

class LogReader {
 public:
  explicit LogReader(sys::Path data_dir) : data_dir_(std::move(data_dir)) {}

  [[nodiscard]] bool has_files() const;
  // The next piece, from the oldest on. Empty at the present end.
  std::string read();
  // When the last piece was written. Nothing for output that an older release has stored.
  [[nodiscard]] std::optional<std::time_t> time() const { return time_; }
  // Whether files were rotated away unread since the last call.
  bool take_gap() { return std::exchange(gap_, false); }

 private:
  std::string read_current();
  void read_times();

  sys::Path data_dir_;
  sys::Fd file_;
  std::uint64_t number_ = 0;
  bool gap_ = false;
  sys::Fd times_;
  std::string unparsed_times_;
  std::map<off_t, std::time_t> times_by_offset_;
  std::optional<std::time_t> time_;
};

}  // namespace ranchshim::shim
