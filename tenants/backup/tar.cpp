#include "tenants/backup/tar.h"

#include <archive.h>
#include <archive_entry.h>

#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

// libarchive writes a header of any size, but reads none over 1 MiB.
constexpr std::size_t max_xattr_bytes = std::size_t{512} << 10U;

std::string text_of(const char* text) {
  return text == nullptr ? "" : text;
}

// libarchive drops an attribute whose name is not ASCII. It percent-encodes the other names, and does not
// decode them when it reads. So a name is encoded once here, and decoded twice.
std::string percent_encoded(std::string_view name) {
  std::string encoded;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    encoded += byte >= 0x80 || letter == '%' ? fmt::format("%{:02X}", byte) : std::string(1, letter);
  }
  return encoded;
}

std::string percent_decoded(std::string_view name) {
  std::string decoded;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto byte =
        name[at] == '%' ? sys::parse_number<unsigned char>(name.substr(at + 1, 2), 16) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : name[at];
    at += byte ? 2U : 0U;
  }
  return decoded;
}

void add_xattrs(archive_entry* header, const Entry& entry) {
  std::size_t total = 0;
  for (const auto& [key, value] : entry.xattrs) {
    const std::string name = percent_encoded(key);
    archive_entry_xattr_add_entry(header, name.c_str(), value.data(), value.size());
    total += name.size() + value.size();
  }
  if (total > max_xattr_bytes) {
    throw sys::Error(fmt::format("cannot back up {}: its extended attributes pass 512 KiB", entry.path),
                     "remove some of them, or the file");
  }
}

void fill_header(archive_entry* header, const Entry& entry, std::span<const Extent> extents) {
  archive_entry_copy_pathname(header, entry.path.c_str());
  archive_entry_set_mode(header, entry.mode);
  archive_entry_set_uid(header, entry.owner);
  archive_entry_set_gid(header, entry.group);
  archive_entry_set_mtime(header, entry.modified.tv_sec, entry.modified.tv_nsec);
  archive_entry_set_size(header, entry.has_content() ? static_cast<la_int64_t>(entry.size) : 0);
  if (!entry.hard_link.empty()) {
    archive_entry_copy_hardlink(header, entry.hard_link.c_str());
    return;
  }
  if (S_ISLNK(entry.mode)) {
    archive_entry_copy_symlink(header, entry.symlink.c_str());
  }
  archive_entry_set_rdev(header, entry.device);
  add_xattrs(header, entry);
  for (const auto& [offset, length] : extents) {
    archive_entry_sparse_add_entry(header, static_cast<la_int64_t>(offset), static_cast<la_int64_t>(length));
  }
}

Entry entry_of(archive_entry* header) {
  Entry entry{.path = text_of(archive_entry_pathname(header)),
              .mode = archive_entry_mode(header),
              .owner = static_cast<uid_t>(archive_entry_uid(header)),
              .group = static_cast<gid_t>(archive_entry_gid(header)),
              .modified = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)},
              .size = static_cast<std::uint64_t>(archive_entry_size(header)),
              .device = archive_entry_rdev(header),
              .symlink = text_of(archive_entry_symlink(header)),
              .hard_link = text_of(archive_entry_hardlink(header))};
  if (entry.path.ends_with('/')) {
    entry.path.pop_back();
  }
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  archive_entry_xattr_reset(header);
  while (archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK) {
    entry.xattrs[percent_decoded(percent_decoded(name))].assign(static_cast<const char*>(value), size);
  }
  return entry;
}

}  // namespace

TarWriter::TarWriter(int fd, std::string name)
    : output_(fd, std::move(name)), archive_(archive_write_new(), archive_write_free) {
  const auto take = [](archive*, void* context, const void* bytes, std::size_t size) -> la_ssize_t {
    auto& self = *static_cast<TarWriter*>(context);
    try {
      if (!self.is_abandoned_) {
        self.output_.write({static_cast<const char*>(bytes), size});
        return static_cast<la_ssize_t>(size);
      }
    } catch (const std::exception&) {
      self.failure_ = std::current_exception();
    }
    return ARCHIVE_FATAL;
  };
  archive* const tar = archive_.get();
  // SCHILY is the spelling of attributes that GNU tar knows too.
  require(archive_write_set_format_pax(tar) == ARCHIVE_OK &&
          archive_write_set_format_option(tar, "pax", "xattrheader", "SCHILY") == ARCHIVE_OK &&
          archive_write_set_bytes_per_block(tar, 0) == ARCHIVE_OK &&
          archive_write_open(tar, this, nullptr, take, nullptr) == ARCHIVE_OK);
}

TarWriter::~TarWriter() {
  // Freeing an unfinished archive would pad its last file and write a proper end.
  is_abandoned_ = true;
}

void TarWriter::begin(const Entry& entry, std::span<const Extent> extents) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(archive_entry_new(),
                                                                        archive_entry_free);
  fill_header(header.get(), entry, extents);
  // The warning is for a name that is not ASCII. It is then stored as the bytes that it is.
  require(archive_write_header(archive_.get(), header.get()) >= ARCHIVE_WARN);
}

void TarWriter::write(std::string_view bytes) {
  require(archive_write_data(archive_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
}

void TarWriter::finish() {
  require(archive_write_close(archive_.get()) == ARCHIVE_OK);
  output_.finish();
}

void TarWriter::require(bool holds) const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  if (!holds) {
    throw sys::Error(
        fmt::format("cannot write the archive: {}", text_of(archive_error_string(archive_.get()))));
  }
}

TarReader::TarReader(int fd, std::string name)
    : input_(fd, std::move(name)), archive_(archive_read_new(), archive_read_free) {
  const auto give = [](archive*, void* context, const void** bytes) -> la_ssize_t {
    auto& self = *static_cast<TarReader*>(context);
    try {
      const std::string_view piece = self.input_.read();
      *bytes = piece.data();
      return std::ssize(piece);
    } catch (const std::exception&) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  require(archive_read_support_format_tar(archive_.get()) == ARCHIVE_OK &&
              archive_read_open(archive_.get(), this, nullptr, give, nullptr) == ARCHIVE_OK,
          "it is not a ranchshim backup");
}

std::optional<Entry> TarReader::next() {
  archive_entry* header = nullptr;
  const int result = archive_read_next_header(archive_.get(), &header);
  require(result == ARCHIVE_OK || result == ARCHIVE_WARN || result == ARCHIVE_EOF);
  if (result != ARCHIVE_EOF) {
    return entry_of(header);
  }
  while (!input_.read().empty()) {
  }
  return std::nullopt;
}

std::optional<TarReader::Block> TarReader::read() {
  const void* bytes = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  const int result = archive_read_data_block(archive_.get(), &bytes, &size, &offset);
  require(result == ARCHIVE_OK || result == ARCHIVE_EOF);
  if (result == ARCHIVE_EOF) {
    return std::nullopt;
  }
  return Block{static_cast<std::uint64_t>(offset), {static_cast<const char*>(bytes), size}};
}

void TarReader::require(bool holds, std::string_view verdict) const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  if (!holds) {
    throw BadArchive(fmt::format("{}: {}", verdict, text_of(archive_error_string(archive_.get()))));
  }
}

}  // namespace ranchshim::tenants
