#include "shim/fleet/reload.h"

#include <unistd.h>

#include <array>

#include "shim/runtime/log.h"
#include "sys/files.h"
#include "tenants/state/json.h"

namespace ranchshim::shim {
namespace {

using tenants::Json;

// For each file, so that it suits any number of them.
constexpr sys::Duration longest_step = std::chrono::seconds(20);

Json packed(const DesiredTenant& tenant) {
  return {{"name", tenant.name},
          {"file", tenant.file.native()},
          {"text", tenant.text},
          {"fingerprints", tenant.fingerprints},
          {"data_dir", tenant.data_dir.native()},
          {"claims", to_json(tenant.claims)},
          {"health_port", tenants::or_null(tenant.health_port)},
          {"picks", tenant.picks},
          {"stop_timeout", tenant.stop_timeout.count()},
          {"backoff_max", tenant.backoff_max ? Json(tenant.backoff_max->count()) : Json()}};
}

DesiredTenant unpacked_tenant(const Json& json) {
  const auto duration = [&](const char* key) {
    return sys::Duration(json.at(key).get<sys::Duration::rep>());
  };
  const Json& health_port = json.at("health_port");
  return {.name = json.at("name"),
          .file = json.at("file").get<std::string>(),
          .text = json.at("text"),
          .fingerprints = json.at("fingerprints"),
          .data_dir = json.at("data_dir").get<std::string>(),
          .claims = tenants::parse_status(json.at("claims").get<std::string>(), "a reload's result"),
          .health_port = health_port.is_null() ? std::nullopt : std::optional(health_port.get<netns::Port>()),
          .picks = json.at("picks"),
          .stop_timeout = duration("stop_timeout"),
          .backoff_max =
              json.at("backoff_max").is_null() ? std::nullopt : std::optional(duration("backoff_max"))};
}

// As CBOR, which unlike JSON's text keeps the bytes of a path that is not UTF-8.
std::string pack_state(const DesiredState& desired) {
  Json json{{"tenants", Json::array()}, {"reserved", Json::array()}, {"errors", Json::array()}};
  for (const auto& [name, tenant] : desired.tenants) {
    json["tenants"].push_back(packed(tenant));
  }
  for (const auto& neighbour : desired.reserved) {
    json["reserved"].push_back({{"address", tenants::text_or_null(neighbour.address)},
                                {"range", tenants::text_or_null(neighbour.range)},
                                {"ports", neighbour.ports}});
  }
  json["empty"] = desired.empty_directories;
  for (const auto& [file, error] : desired.errors) {
    json["errors"].push_back({{"file", file.native()}, {"message", error.what()}, {"hint", error.hint()}});
  }
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes;
}

DesiredState unpack_state(const std::string& bytes) {
  const Json json = Json::from_cbor(bytes);
  DesiredState desired;
  for (const Json& tenant : json.at("tenants")) {
    desired.tenants.emplace(tenant.at("name").get<std::string>(), unpacked_tenant(tenant));
  }
  for (const Json& item : json.at("reserved")) {
    auto& neighbour = desired.reserved.emplace_back();
    if (!item.at("address").is_null()) {
      neighbour.address = netns::parse_address(item.at("address").get<std::string>());
    }
    if (!item.at("range").is_null()) {
      neighbour.range = netns::parse_port_range(item.at("range").get<std::string>());
    }
    item.at("ports").get_to(neighbour.ports);
  }
  for (const Json& error : json.at("errors")) {
    desired.errors.push_back(
        {error.at("file").get<std::string>(), sys::Error(error.at("message"), error.at("hint"))});
  }
  json.at("empty").get_to(desired.empty_directories);
  return desired;
}

void read_in_worker(const DesiredStateReader& read, const sys::Fd& result, const sys::Fd& progress) {
  // The console's descriptor is closed here, and its number may now be the result's.
  log::divert([](std::string_view) {});
  const DesiredState desired = read([&](const sys::Path& file) {
    // The newline keeps the packet from being empty.
    sys::write_all(progress.get(), file.native() + '\n', "to up");
  });
  sys::write_all(result.get(), pack_state(desired), "a memory file");
  ::lseek(result.get(), 0, SEEK_SET);
}

}  // namespace

Reload::Reload(sys::Loop& loop, const DesiredStateReader& read, Completion on_done)
    : loop_(loop),
      on_done_(std::move(on_done)),
      result_(sys::make_memory_file("reload")),
      progress_watch_(loop, progress_.first.fd(), [this] { read_progress(); }),
      worker_(loop, [&read](std::span<const sys::Fd> fds) {
        read_in_worker(read, fds[0], fds[1]);
        return std::string();
      }) {
  worker_.run(std::array{result_.get(), progress_.second.fd()},
              [this](const std::string&, const std::optional<sys::Error>& error) {
                if (error) {
                  fail(*error);
                } else {
                  finish(unpack_state(sys::read_all(result_.get(), "a memory file", SIZE_MAX / 2)));
                }
              });
  await({});
}

void Reload::read_progress() {
  while (progress_.first.is_readable()) {
    std::string file = progress_.first.receive().value().data;
    file.pop_back();
    await(file);
  }
}

void Reload::await(const sys::Path& file) {
  deadline_.emplace(loop_, longest_step, [this, file] {
    fail(sys::Error(fmt::format("cannot read {}: no answer in {}",
                                file.empty() ? "the records of the node's tenants"
                                             : fmt::format("{}, or a path that it names", file),
                                sys::to_string(longest_step)),
                    "look for a mount that hangs, then reload again"));
  });
}

void Reload::fail(const sys::Error& error) {
  DesiredState desired;
  desired.errors.push_back({{}, error});
  finish(std::move(desired));
}

void Reload::finish(DesiredState desired) {
  deadline_.reset();
  // From a copy, since it may destroy this reload.
  const Completion on_done = std::move(on_done_);
  on_done(std::move(desired));
}

}  // namespace ranchshim::shim
