#include "tenants/distro/etcd_members.h"

#include <unistd.h>

#include <cstdint>
#include <nlohmann/json.hpp>

#include "sys/printable.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

// The file is a bbolt database, in this machine's byte order. These are sizes and offsets in its pages.
constexpr std::size_t page_flags_at = 8;
constexpr std::size_t page_count_at = 10;
constexpr std::size_t page_overflow_at = 12;
constexpr std::size_t page_header_size = 16;
constexpr std::size_t meta_magic_at = 16;
constexpr std::size_t meta_page_size_at = 24;
constexpr std::size_t meta_root_at = 32;
constexpr std::size_t meta_transaction_at = 64;
constexpr std::size_t meta_size = 80;
constexpr std::size_t element_size = 16;
constexpr std::size_t bucket_header_size = 16;
constexpr std::uint32_t magic = 0xED0CDAED;
constexpr std::uint16_t branch_page = 1;
constexpr std::uint16_t leaf_page = 2;

// The tenant wrote the file. The list of buckets and that of members are a page or two each.
constexpr std::uint64_t read_budget = std::uint64_t{1} << 20U;
constexpr std::size_t max_entries = 256;
constexpr int max_depth = 4;

using Entries = std::vector<std::pair<std::string, std::string>>;

void require(bool holds) {
  if (!holds) {
    throw sys::Error("etcd's database is damaged");
  }
}

template <typename Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number{};
  require(offset + sizeof number <= bytes.size());
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

class Database {
 public:
  explicit Database(sys::Fd file) : file_(std::move(file)) {}

  Entries bucket(std::string_view name) {
    Entries buckets;
    collect(page(root_page()), 0, buckets);
    const auto found = std::ranges::find(buckets, name, &Entries::value_type::first);
    require(found != buckets.end());
    const std::string& header = found->second;
    const auto root = number_at<std::uint64_t>(header, 0);
    Entries entries;
    // A small bucket has its one page right after its header.
    collect(root == 0 ? header.substr(bucket_header_size) : page(root), 0, entries);
    return entries;
  }

 private:
  // Transactions write the first two pages in turn.
  std::uint64_t root_page() {
    const std::string first = read(0, meta_size);
    require(number_at<std::uint32_t>(first, meta_magic_at) == magic);
    page_size_ = number_at<std::uint32_t>(first, meta_page_size_at);
    const std::string second = read(page_size_, meta_size);
    const bool second_is_newer = number_at<std::uint64_t>(second, meta_transaction_at) >
                                 number_at<std::uint64_t>(first, meta_transaction_at);
    return number_at<std::uint64_t>(second_is_newer ? second : first, meta_root_at);
  }

  std::string page(std::uint64_t id) {
    const std::uint64_t more =
        number_at<std::uint32_t>(read(id * page_size_, page_header_size), page_overflow_at);
    return read(id * page_size_, (more + 1) * page_size_);
  }

  void collect(std::string_view bytes, int depth, Entries& entries) {
    const auto kind = number_at<std::uint16_t>(bytes, page_flags_at);
    require(depth < max_depth && (kind == branch_page || kind == leaf_page));
    for (std::size_t index = 0; index < number_at<std::uint16_t>(bytes, page_count_at); ++index) {
      const std::string_view element = bytes.substr(page_header_size + index * element_size);
      if (kind == branch_page) {
        collect(page(number_at<std::uint64_t>(element, 8)), depth + 1, entries);
        continue;
      }
      const std::string_view key_and_value = element.substr(number_at<std::uint32_t>(element, 4));
      const auto key_size = number_at<std::uint32_t>(element, 8);
      require(entries.size() < max_entries);
      entries.emplace_back(key_and_value.substr(0, key_size),
                           key_and_value.substr(key_size, number_at<std::uint32_t>(element, 12)));
    }
  }

  std::string read(std::uint64_t offset, std::uint64_t size) {
    require(size <= budget_);
    budget_ -= size;
    std::string bytes(size, '\0');
    require(::pread(file_.get(), bytes.data(), size, static_cast<off_t>(offset)) == std::ssize(bytes));
    return bytes;
  }

  sys::Fd file_;
  std::uint64_t page_size_ = 0;
  std::uint64_t budget_ = read_budget;
};

}  // namespace

std::vector<EtcdMember> read_etcd_members(const sys::Dir& etcd) try {
  auto file = etcd.open_regular_if_exists("member/snap/db");
  if (!file) {
    return {};
  }
  std::vector<EtcdMember> members;
  for (const auto& [key, value] : Database(std::move(*file)).bucket("members")) {
    const auto member = nlohmann::json::parse(value);
    members.push_back({fmt::format("{:x}", member.at("id").get<std::uint64_t>()),
                       host_of_url(member.at("peerURLs").at(0).get<std::string>())});
  }
  return members;
} catch (const std::exception&) {
  return {};
}

std::string host_of_url(std::string_view urls) {
  const std::string_view url = urls.substr(0, urls.find(','));
  const auto parts = sys::split(url.substr(0, url.rfind(':')), "/");
  return parts.size() == 2 ? sys::printable(parts.back()) : "";
}

}  // namespace ranchshim::tenants
