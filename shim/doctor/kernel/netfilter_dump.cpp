#include "shim/doctor/kernel/netfilter_dump.h"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include <algorithm>

#include "sys/error.h"
#include "sys/files.h"

namespace ranchshim::shim::doctor {

std::string text_at(RawBytes attributes, int attribute) {
  const RawBytes bytes = netns::find_attribute(attributes, attribute);
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return std::string(text.substr(0, text.find('\0')));
}

std::uint32_t number_at(RawBytes attributes, int attribute) {
  return ntohl(load_at<std::uint32_t>(netns::find_attribute(attributes, attribute)));
}

bool has_number(RawBytes attributes, int attribute, std::uint32_t number) {
  return !netns::find_attribute(attributes, attribute).empty() && number_at(attributes, attribute) == number;
}

netns::Message nftables_query(unsigned kind, std::uint8_t family) {
  return {NFNL_SUBSYS_NFTABLES << 8U | kind, NLM_F_DUMP, 0, family};
}

void dump_nftables(const netns::NetfilterSocket& socket, const netns::Message& query,
                   const std::function<void(RawBytes)>& visit) {
  if (const int code = socket.dump(query, visit)) {
    throw sys::Error::system(code, "read the nftables ruleset");
  }
}

std::vector<RawBytes> expressions_of(RawBytes rule) {
  std::vector<RawBytes> expressions;
  for (RawBytes rest = netns::find_attribute(rule, NFTA_RULE_EXPRESSIONS); !rest.empty();) {
    expressions.push_back(netns::find_attribute(rest, NFTA_LIST_ELEM));
    rest = rest.subspan(std::min(rest.size(), sizeof(nlattr) + expressions.back().size()));
  }
  return expressions;
}

std::optional<LegacyTable> read_legacy_table(std::string_view name) {
  // Asking for a table that is not in use would create it.
  if (sys::read_file_if_exists("/proc/self/net/ip_tables_names").value_or("").find(name) ==
      std::string::npos) {
    return std::nullopt;
  }
  const sys::Fd socket(
      sys::check(::socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW), "open a raw socket"));
  ipt_getinfo info{};
  name.copy(std::data(info.name), name.size());
  socklen_t size = sizeof info;
  sys::check(::getsockopt(socket.get(), IPPROTO_IP, IPT_SO_GET_INFO, &info, &size), "read iptables");
  ipt_get_entries request{};
  name.copy(std::data(request.name), name.size());
  request.size = info.size;
  std::vector<std::byte> answer(sizeof request + info.size);
  std::memcpy(answer.data(), &request, sizeof request);
  size = static_cast<socklen_t>(answer.size());
  sys::check(::getsockopt(socket.get(), IPPROTO_IP, IPT_SO_GET_ENTRIES, answer.data(), &size),
             "read iptables");
  answer.erase(answer.begin(), answer.begin() + sizeof request);
  return LegacyTable{info, std::move(answer)};
}

}  // namespace ranchshim::shim::doctor
