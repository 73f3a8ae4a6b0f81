#include "tenants/config/readers.h"

#include <climits>

#include "netns/allocation.h"
#include "sys/text.h"
#include "tenants/config/missing_units.h"
#include "tenants/name.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t max_published_ports = 256;
// Below these the tenant's init cannot start its command, or the kernel refuses the quota.
constexpr sys::Bytes least_memory = sys::mebibytes(6);
constexpr sys::Millicores least_cpu{10};

// A parser whose results must also pass `validate`.
template <typename Parsed>
auto validated(Parsed (*parse)(std::string_view), void (*validate)(Parsed)) {
  return [=](std::string_view text) {
    const Parsed parsed = parse(text);
    validate(parsed);
    return parsed;
  };
}

PublishEntry read_publish_entry(const Value& value) {
  PublishEntry entry;
  entry.name = value.name;
  std::string label = sys::lower_case(value.name);
  std::replace(label.begin(), label.end(), '_', '-');
  if (!is_label(label)) {
    throw value.error("is not a name for a port", "use letters, digits, hyphens and underscores");
  }
  if (value.text == "false") {
    entry.enabled = false;
  } else if (value.kind != Value::Kind::table) {
    entry.port = read_port(value);
  } else {
    value.allow_only({"port", "host_port", "host_ip", "protocol"});
    entry.port = read_port(value.at("port", "{ port = 6443, host_port = 16443 }"));
    if (const Value* host_port = value.find("host_port")) {
      entry.host_port = read_port(*host_port);
    }
    if (const Value* host_ip = value.find("host_ip"); host_ip != nullptr && host_ip->text != "0.0.0.0") {
      entry.host_ip = host_ip->parsed_by(netns::parse_address);
    }
    if (const Value* protocol = value.find("protocol")) {
      entry.protocol = protocol->parsed_by(netns::parse_protocol);
    }
  }
  return entry;
}

}  // namespace

std::string read_name(const Value& value) {
  value.parsed_by(require_valid_name);
  return value.as_word();
}

std::string read_hostname(const Value& value) {
  const std::string lower = sys::lower_case(value.as_word());
  const auto labels = sys::split(lower, ".");
  if (labels.empty() || lower.size() > HOST_NAME_MAX ||
      !std::all_of(labels.begin(), labels.end(), is_label) ||
      fmt::to_string(fmt::join(labels, ".")) != lower) {
    throw value.error(fmt::format("\"{}\" is not a hostname", value.text),
                      fmt::format("use up to {} letters, digits, hyphens and dots", HOST_NAME_MAX));
  }
  return value.text;
}

Environment read_environment(const Value& value) {
  Environment environment;
  for (const Value& variable : value.as_table()) {
    if (variable.name.empty() ||
        variable.name.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
      throw variable.error("is not the name of a variable", "a name is not empty and holds no \"=\"");
    }
    environment[variable.name] = variable.as_word();
  }
  return environment;
}

Volume read_volume(const Value& value) {
  constexpr std::string_view example = R"({ source = "/srv/tls", target = "/etc/rancher/ssl" })";
  if (value.kind != Value::Kind::table) {
    throw value.wrong_type("a table", example);
  }
  value.allow_only({"source", "target", "read_only"});
  const Value* const read_only = value.find("read_only");
  return {.source = value.at("source", example).as_absolute_path(),
          .target = value.at("target", example).as_absolute_path(),
          .read_only = read_only != nullptr && read_only->as_boolean()};
}

netns::Port read_port(const Value& value) {
  return value.as_number<netns::Port>(1, 65535);
}

netns::Subnet read_pool(const Value& value) {
  return value.parsed_by(validated(netns::parse_subnet, netns::validate_pool));
}

netns::Address read_address(const Value& value) {
  return value.parsed_by(validated(netns::parse_address, netns::validate_address));
}

netns::Subnet read_subnet(const Value& value) {
  return value.parsed_by(netns::parse_subnet);
}

void read_publish(const Value& value, Config& config) {
  if (value.as_table().size() > max_published_ports) {
    throw value.error(fmt::format("has more than {} ports", max_published_ports),
                      "forward many ports with network.port_range");
  }
  for (const Value& entry : value.items) {
    config.network.publish.push_back(read_publish_entry(entry));
  }
}

void read_port_range(const Value& value, Config& config) {
  const std::string word = sys::lower_case(sys::trim(value.text));
  if (word == "auto") {
    config.network.range_choice = RangeChoice::automatic;
  } else if (word == "none") {
    config.network.range_choice = RangeChoice::none;
  } else {
    config.network.range_choice = RangeChoice::fixed;
    config.network.range = value.parsed_by(validated(netns::parse_port_range, netns::validate_range));
  }
}

sys::Bytes read_memory_limit(const Value& value) {
  const sys::Bytes limit = value.parsed_by(sys::parse_bytes);
  if (limit >= least_memory) {
    return limit;
  }
  // Most likely the unit was left out.
  const std::uint64_t number = sys::parse_number<std::uint64_t>(sys::trim(value.text)).value_or(0);
  throw value.error(fmt::format("a limit of {} bytes is too small to run anything", limit.count),
                    number == 0
                        ? fmt::format("use at least {}, or leave the key out", to_string(least_memory))
                        : suggest_size(number));
}

sys::Millicores read_cpu_limit(const Value& value) {
  const sys::Millicores limit = value.parsed_by(sys::parse_millicores);
  if (limit < least_cpu) {
    throw value.error(fmt::format("{}m is less than the kernel can grant", limit.count),
                      fmt::format("use at least {}, or leave the key out", to_string(least_cpu)));
  }
  return limit;
}

std::uint32_t read_weight(const Value& value) {
  return value.as_number<std::uint32_t>(cgroups::min_weight, cgroups::max_weight);
}

sys::Duration read_duration(const Value& value) {
  return value.parsed_by(sys::parse_duration);
}

sys::Capabilities read_capabilities(const Value& value) {
  sys::Capabilities capabilities;
  for (const Value& name : value.as_array()) {
    capabilities.merge(name.parsed_by(sys::parse_capabilities));
  }
  return capabilities;
}

sys::Duration read_positive_duration(const Value& value) {
  const sys::Duration duration = read_duration(value);
  if (duration == sys::Duration{}) {
    throw value.error("must be more than 0", "give it a length, or leave the key out");
  }
  return duration;
}

cgroups::IoLimits read_io_limits(const Value& value) {
  if (value.kind != Value::Kind::table) {
    throw value.wrong_type("a table", R"({ write_bytes = "50Mi", write_iops = 500 })");
  }
  value.allow_only({"read_bytes", "write_bytes", "read_iops", "write_iops"});
  const auto bytes = [&](const char* name) -> std::optional<std::uint64_t> {
    const Value* const member = value.find(name);
    const std::uint64_t count = member != nullptr ? member->parsed_by(sys::parse_bytes).count : 0;
    if (member != nullptr && count < 4096) {
      throw member->error(fmt::format("{} bytes a second is less than one block", count),
                          fmt::format("did you mean {}Mi?", count));
    }
    return member != nullptr ? std::optional(count) : std::nullopt;
  };
  const auto operations = [&](const char* name) {
    const Value* const member = value.find(name);
    return member != nullptr ? std::optional(member->as_number<std::uint64_t>(2, 100'000'000)) : std::nullopt;
  };
  return {bytes("read_bytes"), bytes("write_bytes"), operations("read_iops"), operations("write_iops")};
}

sys::Bytes read_disk_limit(const Value& value) {
  const sys::Bytes size = value.parsed_by(sys::parse_bytes);
  if (size < sys::mebibytes(1)) {
    throw value.error(fmt::format("{} bytes is less than any tenant needs", size.count),
                      suggest_size(size.count));
  }
  return size;
}

}  // namespace ranchshim::tenants
