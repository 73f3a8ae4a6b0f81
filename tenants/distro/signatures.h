// Reading the logs of Rancher, k3s and their components for the reason of a death or a hang.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ranchshim::tenants {

// How much a line tells, from the least.
enum class LogWeight {
  error,  // any error. A sound run has many, so it serves only where a start hangs
  echo,   // a parent's report that its child has died
  known,  // it has a known signature, though it is not fatal
  fatal,
};

struct LogVerdict {
  std::string line;
  LogWeight weight = LogWeight::error;
  std::string problem{};  // empty where the line matches no known signature
  std::string remedy{};

  bool operator==(const LogVerdict&) const = default;
};

struct SourcedVerdict {
  std::string source;  // a file's or a stream's name
  LogVerdict verdict;
};

// The problem that a stall of any kind ends in.
inline constexpr std::string_view lost_lease = "lost lease";

// Follows a log, in blocks that may end anywhere, and keeps only the few lines that matter.
class LogScanner {
 public:
  // Changes a line before it is kept, and cut to length.
  using Filter = std::function<std::string(std::string_view line)>;

  explicit LogScanner(Filter filter = {}) : filter_(std::move(filter)) {}

  void read(std::string_view bytes);
  // The first of the fatal lines near the end, with a known signature in it or shortly before it. Where there
  // is none, the last line with a known signature: newer components log an error and exit, and some failures
  // loop instead of ending.
  [[nodiscard]] std::optional<LogVerdict> verdict() const;

 private:
  struct Kept {
    LogVerdict verdict;
    std::uint64_t entry = 0;
  };

  void read_line(std::string_view line);
  void keep_fatal(LogVerdict verdict);
  [[nodiscard]] bool is_within(const std::optional<Kept>& kept, std::uint64_t entries) const;

  Filter filter_;
  std::string partial_line_;
  std::uint64_t entries_ = 0;
  std::optional<Kept> fatal_;
  std::optional<Kept> known_;
  std::optional<Kept> echo_;
  std::optional<Kept> error_;
};

// The verdict on a whole log.
std::optional<LogVerdict> judge_log(std::string_view log, LogScanner::Filter filter = {});
// The weightiest, or null. Among equals, one with a known signature wins, and then the first.
const SourcedVerdict* most_telling(std::span<const SourcedVerdict> verdicts);

}  // namespace ranchshim::tenants
