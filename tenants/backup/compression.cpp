#include "tenants/backup/compression.h"

#include <unistd.h>
#include <zstd_errors.h>

#include "sys/fd.h"

namespace ranchshim::tenants {
namespace {

// Memory grows with the product of these two.
constexpr int workers = 2;
constexpr int job_size = 2 << 20;

template <typename Context>
Context* allocated(Context* context) {
  if (context == nullptr) {
    throw std::bad_alloc();
  }
  return context;
}

}  // namespace

Compressor::Compressor(int fd, std::string name)
    : fd_(fd),
      name_(std::move(name)),
      context_(allocated(ZSTD_createCCtx()), ZSTD_freeCCtx),
      output_(ZSTD_CStreamOutSize(), '\0') {
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  // A libzstd without threads refuses these, and is only slower.
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_nbWorkers, workers);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_jobSize, job_size);
}

void Compressor::write(std::string_view bytes) {
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  while (input.pos < input.size) {
    step(input, ZSTD_e_continue);
  }
}

void Compressor::finish() {
  ZSTD_inBuffer nothing{};
  while (step(nothing, ZSTD_e_end) > 0) {
  }
}

std::size_t Compressor::step(ZSTD_inBuffer& input, ZSTD_EndDirective directive) {
  ZSTD_outBuffer output{output_.data(), output_.size(), 0};
  const std::size_t pending = ZSTD_compressStream2(context_.get(), &output, &input, directive);
  if (ZSTD_isError(pending) != 0) {
    throw sys::Error(fmt::format("cannot compress {}: {}", name_, ZSTD_getErrorName(pending)));
  }
  sys::write_all(fd_, {output_.data(), output.pos}, name_);
  return pending;
}

Decompressor::Decompressor(int fd, std::string name)
    : fd_(fd),
      name_(std::move(name)),
      context_(allocated(ZSTD_createDCtx()), ZSTD_freeDCtx),
      input_(ZSTD_DStreamInSize(), '\0'),
      output_(ZSTD_DStreamOutSize(), '\0') {}

std::string_view Decompressor::read() {
  ZSTD_outBuffer output{output_.data(), output_.size(), 0};
  while (output.pos == 0) {
    // zstd leaves a frame's last byte unread until it has given out all of that frame.
    if (unread_.pos == unread_.size && !refill()) {
      if (!is_between_frames_) {
        throw BadArchive(bytes_read_ == 0 ? "it is empty" : "it is truncated");
      }
      break;
    }
    const std::size_t result = ZSTD_decompressStream(context_.get(), &output, &unread_);
    if (ZSTD_getErrorCode(result) == ZSTD_error_prefix_unknown && !has_started_) {
      throw BadArchive("it is not a ranchshim backup: it is not compressed with zstd");
    }
    if (ZSTD_isError(result) != 0) {
      throw BadArchive(fmt::format("it is damaged: {}", ZSTD_getErrorName(result)));
    }
    is_between_frames_ = result == 0;
  }
  has_started_ = true;
  return {output_.data(), output.pos};
}

bool Decompressor::refill() {
  const ssize_t size =
      sys::check(TEMP_FAILURE_RETRY(::read(fd_, input_.data(), input_.size())), "read {}", name_);
  unread_ = {input_.data(), static_cast<std::size_t>(size), 0};
  bytes_read_ += unread_.size;
  return size > 0;
}

}  // namespace ranchshim::tenants
