#include "shim/runtime/log.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <array>

#include "sys/fd.h"
#include "sys/printable.h"
#include "tenants/distro/secrets.h"
#include "tenants/state/json.h"

namespace ranchshim::shim::log {
namespace {

class LineSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  // In a child, the descriptors behind it may be anything.
  struct Outlet {
    std::function<void(std::string_view)> write;
    pid_t owner = ::getpid();

    [[nodiscard]] bool is_open() const { return write && owner == ::getpid(); }
  };

  Outlet outlet;
  Outlet listener;

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    try {
      if (listener.is_open()) {
        listener.write({line.data(), line.size()});
      }
      if (outlet.is_open()) {
        outlet.write({line.data(), line.size()});
      } else {
        sys::write_all(STDERR_FILENO, {line.data(), line.size()}, "to stderr");
      }
    } catch (const sys::Error&) {
      return;  // there is nowhere else to say it
    }
  }
  void flush_() override {}
};

struct Logger {
  Logger() { sink.set_pattern("%v"); }

  std::shared_ptr<LineSink> lines = std::make_shared<LineSink>();
  spdlog::logger sink{"ranchshim", lines};
  std::string level = "info";
  Format format = Format::text;
  std::string tenant;
};

Logger& logger() {
  static Logger instance;
  return instance;
}

struct LevelRow {
  spdlog::level::level_enum level;
  std::string_view name;
};

constexpr std::array<LevelRow, 4> levels{{{spdlog::level::debug, "debug"},
                                          {spdlog::level::info, "info"},
                                          {spdlog::level::warn, "warn"},
                                          {spdlog::level::err, "error"}}};

std::string as_text(Level level, std::string_view message, std::string_view hint) {
  const std::string& tenant = logger().tenant;
  return fmt::format("ranchshim: {}{}{}{}{}{}", tenant, tenant.empty() ? "" : ": ",
                     level == Level::warn ? "warning: " : "", sys::printable(message),
                     hint.empty() ? "" : "\n  hint: ", sys::printable(hint));
}

// The members of an object, which the pattern opens with the time.
std::string as_json(std::string_view level, std::string_view message, std::string_view hint) {
  tenants::Json entry{{"level", level}, {"message", message}};
  if (!logger().tenant.empty()) {
    entry["tenant"] = logger().tenant;
  }
  if (!hint.empty()) {
    entry["hint"] = hint;
  }
  return tenants::dump_line(entry).substr(1);
}

}  // namespace

void configure(const std::string& level, Format format) {
  logger().sink.set_level(spdlog::level::from_str(level));
  logger().level = level;
  logger().format = format;
  if (format == Format::json) {
    logger().sink.set_pattern(R"({"time":"%Y-%m-%dT%T.%eZ",%v)", spdlog::pattern_time_type::utc);
  }
}

Format format() {
  return logger().format;
}

std::vector<std::string> flags() {
  return {"--log-level=" + logger().level,
          format() == Format::json ? "--log-format=json" : "--log-format=text"};
}

void divert(std::function<void(std::string_view)> outlet) {
  logger().lines->outlet = {std::move(outlet)};
}

void copy_to(std::function<void(std::string_view)> listener) {
  logger().lines->listener = {std::move(listener)};
}

void set_tenant(std::string name) {
  logger().tenant = std::move(name);
}

void write(Level level, std::string_view message, std::string_view hint) noexcept {
  const LevelRow& row = levels[static_cast<std::size_t>(level)];
  if (logger().sink.should_log(row.level)) {
    const std::string text = tenants::hide_secrets(message);
    const std::string remedy = tenants::hide_secrets(hint);
    logger().sink.log(row.level, logger().format == Format::json ? as_json(row.name, text, remedy)
                                                                 : as_text(level, text, remedy));
  }
}

}  // namespace ranchshim::shim::log
