// A zstd stream to or from a descriptor. libarchive's own filter writes no checksum, never reads to the
// end of its input, and cannot bound the memory of its threads.
#pragma once

#include <zstd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "sys/error.h"

namespace ranchshim::tenants {

// The archive is at fault, and not the node.
class BadArchive : public sys::Error {
 public:
  explicit BadArchive(const std::string& reason) : sys::Error(reason) {}
};

class Compressor {
 public:
  // `name` is for errors.
  Compressor(int fd, std::string name);

  void write(std::string_view bytes);
  // Without it the stream stays truncated, which every reader notices.
  void finish();

 private:
  std::size_t step(ZSTD_inBuffer& input, ZSTD_EndDirective directive);

  int fd_;
  std::string name_;
  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context_;
  std::string output_;
};

class Decompressor {
 public:
  Decompressor(int fd, std::string name);

  // Valid until the next call. Empty at the end of a whole stream.
  std::string_view read();
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  bool refill();

  int fd_;
  std::string name_;
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_;
  std::string input_;
  std::string output_;
  ZSTD_inBuffer unread_{};
  std::uint64_t bytes_read_ = 0;
  bool has_started_ = false;
  bool is_between_frames_ = false;
};

}  // namespace ranchshim::tenants
