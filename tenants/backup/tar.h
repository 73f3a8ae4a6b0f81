// Entries to and from a compressed pax archive. libarchive only encodes here: it never touches a path.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>

#include "tenants/backup/compression.h"
#include "tenants/backup/entry.h"

struct archive;

namespace ranchshim::tenants {

class TarWriter {
 public:
  TarWriter(int fd, std::string name);
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  // `extents` are the parts of a regular file that are no holes.
  void begin(const Entry& entry, std::span<const Extent> extents = {});
  // All of the content, in order, with zeros for the holes.
  void write(std::string_view bytes);
  void finish();

 private:
  void require(bool holds) const;

  Compressor output_;
  std::exception_ptr failure_;  // of a callback, which cannot throw through C
  bool is_abandoned_ = false;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

class TarReader {
 public:
  struct Block {
    std::uint64_t offset = 0;
    std::string_view bytes;
  };

  TarReader(int fd, std::string name);
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;

  // Nothing at the end, by when the stream's checksum has been checked.
  std::optional<Entry> next();
  // The current entry's content, in order and without its holes. Valid until the next call.
  std::optional<Block> read();
  [[nodiscard]] std::uint64_t bytes_read() const { return input_.bytes_read(); }

 private:
  void require(bool holds, std::string_view verdict = "it is damaged") const;

  Decompressor input_;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace ranchshim::tenants
