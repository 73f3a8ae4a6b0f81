#include "shim/fleet/log_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "sys/text.h"
#include "tenants/places.h"

namespace ranchshim::shim {
namespace {

constexpr std::size_t files_kept = 4;
constexpr std::string_view prefix = "output-";

std::string file_name(std::uint64_t number) {
  return fmt::format("{}{:06}.log", prefix, number);
}

std::string times_name(std::uint64_t number) {
  return fmt::format("{}{:06}.times", prefix, number);
}

std::vector<std::uint64_t> numbers_in(const sys::Dir& folder) {
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : folder.list()) {
    const auto parts = sys::split(name, "-.");
    const auto number = parts.size() == 3 ? sys::parse_number<std::int64_t>(parts[1]) : std::nullopt;
    if (number > 0 && name == file_name(static_cast<std::uint64_t>(*number))) {
      numbers.push_back(static_cast<std::uint64_t>(*number));
    }
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::optional<sys::Dir> existing_folder(const sys::Path& data_dir) {
  const auto root = sys::Dir::open_if_exists(data_dir);
  return root ? root->subdir_if_exists(tenants::logs_folder) : std::nullopt;
}

struct stat inspect(const sys::Fd& file) {
  struct stat status {};
  sys::check(::fstat(file.get(), &status), "inspect a log file");
  return status;
}

// A second name could be that of any file on the volume.
bool is_plain(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_nlink == 1;
}

}  // namespace

RotatingLog::RotatingLog(sys::Path data_dir, sys::Bytes limit)
    : data_dir_(std::move(data_dir)),
      times_limit_(limit.count / files_kept / 16),
      file_limit_(limit.count / files_kept - times_limit_) {}

void RotatingLog::write(std::string_view text) {
  try {
    if (lost_ > 0) {
      const std::string note = fmt::format("\nranchshim: {} bytes of output could not be written\n", lost_);
      std::string_view rest = note;
      append(rest);
      lost_ = 0;
    }
    append(text);
  } catch (const sys::Error&) {
    lost_ += text.size();
    throw;
  }
}

void RotatingLog::append(std::string_view& text) {
  while (!text.empty()) {
    const std::uint64_t free = room();
    std::string_view part = text.substr(0, free);
    // End the file with a whole line, unless the line is longer than a file.
    if (const std::size_t end = part.rfind('\n');
        part.size() < text.size() && (end != std::string_view::npos || free < file_limit_)) {
      part = part.substr(0, end + 1);
    }
    if (part.empty()) {
      open_next();
      continue;
    }
    note_time();
    text.remove_prefix(static_cast<std::size_t>(
        sys::check(::write(file_.get(), part.data(), part.size()), "write {}", path_)));
  }
}

std::uint64_t RotatingLog::room() const {
  constexpr std::uint64_t longest_time_line = 48;
  if (!file_ ||
      (times_ && static_cast<std::uint64_t>(inspect(times_).st_size) + longest_time_line > times_limit_)) {
    return 0;
  }
  const struct stat status = inspect(file_);
  return is_plain(status) ? file_limit_ - std::min(file_limit_, static_cast<std::uint64_t>(status.st_size))
                          : 0;
}

// The output matters more than its times, so trouble with these costs only them.
void RotatingLog::open_times(const sys::Dir& folder, std::uint64_t number) try {
  times_.reset();
  noted_time_ = 0;
  if (const auto status = folder.stat(times_name(number));
      status && (!is_plain(*status) || inspect(file_).st_size == 0)) {
    folder.remove_tree(times_name(number));
  }
  times_ = folder.open_file(times_name(number), O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, 0600);
} catch (const sys::Error&) {
  return;
}

void RotatingLog::note_time() {
  if (const std::time_t now = std::time(nullptr); times_ && std::exchange(noted_time_, now) != now) {
    const std::string line = fmt::format("{} {}\n", inspect(file_).st_size, now);
    static_cast<void>(::write(times_.get(), line.data(), line.size()) < 0);
  }
}

void RotatingLog::open_next() {
  // Only the last step is made, so that a removed tenant's folder does not come back.
  const sys::Dir folder = sys::Dir::open(data_dir_)
                              .subdir(tenants::state_folder)
                              .make_subdir(sys::Path(tenants::logs_folder).filename(), 0700);
  const std::vector<std::uint64_t> numbers = numbers_in(folder);
  const std::uint64_t newest = numbers.empty() ? 0 : numbers.back();
  // A restart goes on in the last run's file, or a crash loop would soon push out its own cause.
  if (const auto last = file_ ? std::nullopt : folder.stat(file_name(newest)); last && is_plain(*last)) {
    file_ = folder.open_file(file_name(newest), O_WRONLY | O_APPEND | O_NONBLOCK);
    path_ = folder.path() / file_name(newest);
    open_times(folder, newest);
    return;
  }
  for (std::size_t index = 0; index + files_kept <= numbers.size(); ++index) {
    folder.remove_tree(file_name(numbers[index]));
    folder.remove_tree(times_name(numbers[index]));
  }
  file_ = folder.open_file(file_name(newest + 1), O_WRONLY | O_APPEND | O_CREAT | O_EXCL, 0600);
  path_ = folder.path() / file_name(newest + 1);
  open_times(folder, newest + 1);
}

bool LogReader::has_files() const {
  const auto folder = existing_folder(data_dir_);
  return folder && !numbers_in(*folder).empty();
}

std::string LogReader::read() {
  while (true) {
    if (std::string text = read_current(); !text.empty()) {
      return text;
    }
    // Before the listing: rotation then explains a deleted file only if the list has later ones.
    const bool is_deleted = file_ && inspect(file_).st_nlink == 0;
    const auto folder = existing_folder(data_dir_);
    const auto numbers = folder ? numbers_in(*folder) : std::vector<std::uint64_t>{};
    // The numbers begin again where someone has deleted every file.
    const bool was_emptied = is_deleted && !numbers.empty() && numbers.front() <= number_;
    const auto next = std::upper_bound(numbers.begin(), numbers.end(), was_emptied ? 0 : number_);
    if (next == numbers.end()) {
      return {};
    }
    // The writer may have finished our file since we last read it.
    if (std::string text = read_current(); !text.empty()) {
      return text;
    }
    if (auto file = folder->open_regular_if_exists(file_name(*next))) {
      gap_ = gap_ || (file_ && *next != number_ + 1 && !was_emptied);
      file_ = std::move(*file);
      number_ = *next;
      times_.reset();
      unparsed_times_.clear();
      times_by_offset_.clear();
    }
  }
}

std::string LogReader::read_current() {
  if (!file_) {
    return {};
  }
  if (::lseek(file_.get(), 0, SEEK_CUR) > inspect(file_).st_size) {
    ::lseek(file_.get(), 0, SEEK_SET);  // truncated
  }
  const off_t start = ::lseek(file_.get(), 0, SEEK_CUR);
  // After the size is known: a time is written before the output that it is for.
  const off_t end = inspect(file_).st_size;
  if (start == end) {
    return {};
  }
  if (times_by_offset_.upper_bound(start) == times_by_offset_.end()) {
    read_times();
  }
  const auto next = times_by_offset_.upper_bound(start);
  time_ = next != times_by_offset_.begin() ? std::optional(std::prev(next)->second) : std::nullopt;
  const off_t piece_end = next != times_by_offset_.end() ? std::min(next->first, end) : end;
  std::string text(static_cast<std::size_t>(std::clamp<off_t>(piece_end - start, 0, 65536)), '\0');
  text.resize(static_cast<std::size_t>(
      sys::check(::read(file_.get(), text.data(), text.size()), "read {}", file_name(number_))));
  return text;
}

void LogReader::read_times() try {
  if (const auto folder = times_ ? std::nullopt : existing_folder(data_dir_)) {
    times_ = folder->open_regular_if_exists(times_name(number_)).value_or(sys::Fd());
  }
  unparsed_times_ += times_ ? sys::read_all(times_.get(), times_name(number_)) : "";
  const std::size_t whole = unparsed_times_.rfind('\n') + 1;
  for (const std::string_view line : sys::split(std::string_view(unparsed_times_).substr(0, whole), "\n")) {
    if (const auto words = sys::split(line); words.size() == 2) {
      times_by_offset_[sys::parse_number<off_t>(words[0]).value_or(0)] =
          sys::parse_number<std::time_t>(words[1]).value_or(0);
    }
  }
  unparsed_times_.erase(0, whole);
} catch (const sys::Error&) {
  return;  // the output is shown without them
}

}  // namespace ranchshim::shim
