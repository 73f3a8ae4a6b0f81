#include "netns/resolv_conf.h"

#include <fmt/format.h>

#include <algorithm>

#include "netns/allocation.h"
#include "sys/error.h"
#include "sys/text.h"

namespace ranchshim::netns {
namespace {

std::string canonical(std::string_view domain) {
  if (domain.ends_with('.')) {
    domain.remove_suffix(1);
  }
  return sys::lower_case(domain);
}

// A kubelet gives a pod NAMESPACE.svc.DOMAIN, svc.DOMAIN and DOMAIN. This finds DOMAIN, or is empty.
std::string cluster_domain(const std::vector<std::string>& search) {
  constexpr std::string_view services = "svc.";
  for (std::size_t i = 0; i + 1 < search.size(); ++i) {
    const std::string domain = canonical(search[i + 1]);
    if (domain.starts_with(services) && canonical(search[i]).ends_with("." + domain)) {
      return domain.substr(services.size());
    }
  }
  return {};
}

}  // namespace

ResolvConf parse_resolv_conf(std::string_view text) {
  ResolvConf conf;
  for (const std::string_view line : sys::split(text, "\n")) {
    const auto words = sys::split(line.substr(0, line.find_first_of("#;")));
    if (words.size() < 2) {
      continue;
    }
    if (words[0] == "nameserver") {
      try {
        conf.servers.push_back(parse_ip_address(words[1]));
      } catch (const sys::Error&) {
        continue;
      }
    } else if (words[0] == "search" || words[0] == "domain") {
      conf.search.assign(words.begin() + 1, words.end());
    } else if (words[0] == "options") {
      conf.options.insert(conf.options.end(), words.begin() + 1, words.end());
    }
  }
  return conf;
}

std::string tenant_resolv_conf(const ResolvConf& outer) {
  std::vector<std::string> search = outer.search;
  std::vector<std::string> options = outer.options;
  if (const std::string cluster = cluster_domain(search); !cluster.empty()) {
    std::erase_if(search, [&](const std::string& entry) {
      const std::string domain = canonical(entry);
      return domain == cluster || ("." + domain).ends_with(".svc." + cluster);
    });
    std::erase_if(options, [](const std::string& option) { return option.starts_with("ndots:"); });
  }
  std::string text = fmt::format("nameserver {}\n", to_string(resolver_address));
  if (!search.empty()) {
    text += fmt::format("search {}\n", fmt::join(search, " "));
  }
  if (!options.empty()) {
    text += fmt::format("options {}\n", fmt::join(options, " "));
  }
  return text;
}

}  // namespace ranchshim::netns
