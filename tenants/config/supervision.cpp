#include "tenants/config/supervision.h"

#include <array>

#include "sys/printable.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

struct Scheme {
  std::string_view prefix;
  Check::Kind kind;
  std::optional<netns::Port> port;
};

constexpr std::array<Scheme, 3> schemes{{{"http://", Check::Kind::http, 80},
                                         {"https://", Check::Kind::https, 443},
                                         {"tcp://", Check::Kind::tcp, {}}}};

struct Authority {
  std::string_view host;
  netns::Port port;
};

Authority split_authority(std::string_view text, std::optional<netns::Port> port) {
  std::string_view host = text;
  if (const std::size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    port = sys::parse_number<netns::Port>(text.substr(colon + 1));
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (port.value_or(0) == 0 || (!bracketed && host.find(':') != std::string_view::npos)) {
    throw sys::Error(fmt::format("\"{}\" is not an address and a port", text),
                     "write it as 127.0.0.1:9465 or [::1]:9465");
  }
  return {bracketed ? host.substr(1, host.size() - 2) : host, *port};
}

netns::IpAddress address_of(std::string_view host) {
  try {
    return netns::parse_ip_address(host == "localhost" ? "127.0.0.1" : host);
  } catch (const sys::Error& error) {
    throw error.with_hint("names are not looked up: write a numeric address, or localhost");
  }
}

Check split_check_url(std::string_view url) {
  const auto* const scheme = std::find_if(schemes.begin(), schemes.end(), [&](const Scheme& known) {
    return sys::lower_case(url).starts_with(known.prefix);
  });
  if (scheme == schemes.end() || sys::printable(url) != url || url.find(' ') != std::string_view::npos) {
    // A query or a command's arguments may hold secrets.
    const std::string_view start = url.substr(0, url.find_first_of("? "));
    throw sys::Error(
        fmt::format("\"{}{}\" is not an http, https or tcp URL", start, start == url ? "" : "..."),
        R"(write "http://127.0.0.1:80/healthz", or a command as ["program", "argument"])");
  }
  const std::string_view rest = url.substr(scheme->prefix.size());
  const std::size_t target = std::min(rest.find_first_of("/?"), rest.size());
  const auto [host, port] = split_authority(rest.substr(0, target), scheme->port);
  return {
      .kind = scheme->kind,
      .url = std::string(url),
      .peer = {address_of(host), port},
      .host = std::string(host),
      .target = fmt::format("{}{}", rest.substr(target).starts_with('/') ? "" : "/", rest.substr(target))};
}

Check read_check_table(const Value& value) {
  constexpr std::string_view example =
      R"({ url = "https://127.0.0.1/", cert_file = "/a.crt", key_file = "/a.key" })";
  value.allow_only({"url", "ca_file", "cert_file", "key_file"});
  Check check = value.at("url", example).parsed_by(parse_check_url);
  if (value.items.size() > 1 && check.kind != Check::Kind::https) {
    throw value.error("has certificates but no https URL", "use https://, or take the files out");
  }
  if (const Value* ca_file = value.find("ca_file")) {
    check.ca_file = ca_file->as_absolute_path();
  }
  if (value.find("cert_file") != nullptr || value.find("key_file") != nullptr) {
    check.cert_file = value.at("cert_file", example).as_absolute_path();
    check.key_file = value.at("key_file", example).as_absolute_path();
  }
  return check;
}

}  // namespace

SocketAddress parse_socket_address(std::string_view text) {
  const auto [host, port] = split_authority(sys::trim(text), std::nullopt);
  return {address_of(host.empty() ? "0.0.0.0" : host), port};
}

std::string to_string(const SocketAddress& address) {
  return address.address.is_v6 ? fmt::format("[{}]:{}", to_string(address.address), address.port)
                               : fmt::format("{}:{}", to_string(address.address), address.port);
}

Check parse_check_url(std::string_view url) {
  try {
    return split_check_url(sys::trim(url));
  } catch (const sys::Error&) {
    if (url.find('@') == std::string_view::npos) {
      throw;
    }
    // The first error would repeat a part of the password.
    throw sys::Error(
        "is not a URL that can be checked, or has a user or a password in it",
        R"(a check sends no password: write "http://127.0.0.1:80/healthz", or a command as ["program", "argument"])");
  }
}

std::vector<Check> read_checks(const Value& value) {
  if (value.kind == Value::Kind::table) {
    return {read_check_table(value)};
  }
  if (value.kind == Value::Kind::array) {
    return {{.kind = Check::Kind::command, .command = value.as_command()}};
  }
  if (value.text == "false" || value.text == "none") {
    return {};
  }
  return {value.parsed_by(parse_check_url)};
}

std::string to_string(const Check& check) {
  return check.kind == Check::Kind::command ? check.command.front()
                                            : check.url.substr(0, check.url.find('?'));
}

void read_gate_memory(const Value& value, GateConfig& gate) {
  const std::string word = sys::lower_case(sys::trim(value.text));
  gate.checks_memory = word != "false";
  gate.memory_need.reset();
  if (word == "true" || word == "false") {
    return;
  }
  constexpr const char* hint = R"(write true, false, or a size with its unit, such as "2Gi")";
  try {
    gate.memory_need = value.parsed_by(sys::parse_bytes);
  } catch (const sys::Error& error) {
    throw error.with_hint(hint);
  }
  if (*gate.memory_need < sys::mebibytes(1)) {
    throw value.error(fmt::format("{} bytes is less than any tenant needs", gate.memory_need->count), hint);
  }
}

std::string_view to_string(Restart restart) {
  constexpr std::array<std::string_view, 3> names{"never", "on-failure", "always"};
  return names.at(static_cast<std::size_t>(restart));
}

}  // namespace ranchshim::tenants
