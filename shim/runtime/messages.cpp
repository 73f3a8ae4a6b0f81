#include "shim/runtime/messages.h"

#include <tuple>

#include "sys/text.h"
#include "tenants/rootfs/workload.h"

// A message is its type's number and then its fields, each as text that ends in a NUL. Arguments and paths
// may hold any other byte, so JSON would not do. A list comes last and takes the rest.
namespace ranchshim::shim {
namespace {

auto fields(message::Exited& exited) {
  return std::tie(exited.status.code, exited.status.signal);
}

auto fields(message::Failed& failed) {
  return std::tie(failed.text, failed.hint, failed.code, failed.is_about_command, failed.key);
}

auto fields(message::Signal& signal) {
  return std::tie(signal.number);
}

auto fields(message::Result& result) {
  return std::tie(result.text);
}

auto fields(message::Exec& exec) {
  return std::tie(exec.terminal_type, exec.command);
}

auto fields(message::RunCheck& check) {
  return std::tie(check.command);
}

auto fields(message::Trouble& trouble) {
  return std::tie(trouble.text, trouble.hint, trouble.needs_restart);
}

auto fields(message::KeepPods& order) {
  return std::tie(order.keeps);
}

auto fields(message::Reconfigure& order) {
  return std::tie(order.kind, order.name);
}

auto fields(message::Update& update) {
  return std::tie(update.assignments);
}

auto fields(message::BackedUp& backup) {
  return std::tie(backup.time);
}

template <typename Empty>
requires std::is_empty_v<Empty> std::tuple<> fields(Empty& /*message*/) {
  return {};
}

sys::Error malformed() {
  return sys::Error("cannot read a control message", "use the same release of ranchshim as the launcher");
}

void put(std::string& bytes, const std::string& text) {
  bytes.append(text, 0, text.find('\0')) += '\0';
}

void put(std::string& bytes, const std::optional<std::string>& text) {
  if (text) {
    put(bytes, *text);
  }
}

void put(std::string& bytes, int number) {
  put(bytes, std::to_string(number));
}

void put(std::string& bytes, message::Reconfigure::Kind kind) {
  put(bytes, static_cast<int>(kind));
}

void put(std::string& bytes, const std::vector<std::string>& list) {
  for (const std::string& text : list) {
    put(bytes, text);
  }
}

void take(std::string_view& bytes, std::string& text) {
  const std::size_t end = bytes.find('\0');
  if (end == std::string_view::npos) {
    throw malformed();
  }
  text = bytes.substr(0, end);
  bytes.remove_prefix(end + 1);
}

void take(std::string_view& bytes, std::optional<std::string>& text) {
  if (!bytes.empty()) {
    take(bytes, text.emplace());
  }
}

template <std::integral Number>
void take(std::string_view& bytes, Number& number) {
  std::string text;
  take(bytes, text);
  const auto parsed = sys::parse_number<int>(text);
  if (!parsed) {
    throw malformed();
  }
  number = static_cast<Number>(*parsed);
}

void take(std::string_view& bytes, message::Reconfigure::Kind& kind) {
  int number = 0;
  take(bytes, number);
  if (number < 0 || number > static_cast<int>(message::Reconfigure::Kind::forget)) {
    throw malformed();
  }
  kind = static_cast<message::Reconfigure::Kind>(number);
}

void take(std::string_view& bytes, std::vector<std::string>& list) {
  do {
    take(bytes, list.emplace_back());
  } while (!bytes.empty());
}

template <std::size_t Index = 0>
Message blank_message(std::size_t type) {
  if constexpr (Index < std::variant_size_v<Message>) {
    return type == Index ? Message(std::in_place_index<Index>) : blank_message<Index + 1>(type);
  } else {
    throw malformed();
  }
}

template <typename Visitor>
void for_each_field(Message& message, const Visitor& visit) {
  std::visit([&](auto& body) { std::apply([&](auto&... field) { (visit(field), ...); }, fields(body)); },
             message);
}

}  // namespace

message::Failed message::Failed::from(const std::exception& error) {
  const auto* const known = dynamic_cast<const sys::Error*>(&error);
  return {.text = error.what(),
          .hint = known != nullptr ? known->hint() : "",
          .code = known != nullptr ? known->code() : 0,
          .is_about_command = dynamic_cast<const tenants::CommandError*>(&error) != nullptr,
          .key = known != nullptr ? known->key() : ""};
}

void message::Failed::raise() const {
  if (is_about_command) {
    throw tenants::CommandError(sys::Error(text, hint, code));
  }
  throw error();
}

sys::Error message::Failed::error() const {
  return sys::Error(text, hint, code).about(key.value_or(""));
}

std::string encode(Message message) {
  std::string bytes;
  put(bytes, static_cast<int>(message.index()));
  for_each_field(message, [&](const auto& field) { put(bytes, field); });
  return bytes;
}

Message decode(std::string_view bytes) {
  std::size_t type = 0;
  take(bytes, type);
  Message message = blank_message(type);
  for_each_field(message, [&](auto& field) { take(bytes, field); });
  return message;
}

bool send(const sys::Channel& channel, const Message& message, std::span<const int> fds) {
  return channel.send(encode(message), fds);
}

std::optional<Delivery> receive(const sys::Channel& channel) {
  auto packet = channel.receive();
  if (!packet) {
    return std::nullopt;
  }
  return Delivery{decode(packet->data), std::move(packet->fds)};
}

}  // namespace ranchshim::shim
