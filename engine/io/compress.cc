#include "engine/io/compress.h"

#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <strings.h>
#include <zstd.h>

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <vector>

namespace kindb {
namespace {

void require_compressed(bool succeeded) {
  if (!succeeded) throw std::runtime_error("compression failed");
}

std::string to_bgzf(std::string_view text) {
  constexpr size_t kBlockText = 0xFF00, kLargestBlock = 1 << 16;
  constexpr std::string_view kHeader("\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0", 18);
  if (text.empty()) return std::string(kHeader).append("\x03").append(9, '\0');  // exactly what readers look for
  const auto stream = std::make_unique<isal_zstream>();
  std::vector<uint8_t> work(ISAL_DEF_LVL2_DEFAULT);
  std::string out;
  for (size_t at = 0; at < text.size(); at += kBlockText) {
    const size_t start = out.size();
    out.append(kHeader).resize(start + kLargestBlock);
    isal_deflate_stateless_init(stream.get());
    stream->level = 2;
    stream->level_buf = work.data();
    stream->level_buf_size = work.size();
    stream->gzip_flag = IGZIP_GZIP_NO_HDR;
    stream->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(&text[at]));
    stream->avail_in = std::min(kBlockText, text.size() - at);
    stream->next_out = reinterpret_cast<uint8_t*>(&out[start + kHeader.size()]);
    stream->avail_out = kLargestBlock - kHeader.size();
    require_compressed(isal_deflate_stateless(stream.get()) == COMP_OK);
    out.resize(out.size() - stream->avail_out);
    const size_t last_byte = out.size() - start - 1;
    out[start + 16] = static_cast<char>(last_byte);
    out[start + 17] = static_cast<char>(last_byte >> 8);
  }
  return out;
}

}  // namespace

Compression compression_by_suffix(const std::string& path) {
  const std::string suffix = std::filesystem::path(path).extension();
  const auto is = [&](const char* known) { return strcasecmp(suffix.c_str(), known) == 0; };
  return is(".gz") || is(".bgz") ? Compression::kGzip
         : is(".zst")            ? Compression::kZstd
         : is(".xz")             ? Compression::kXz
         : is(".bz2")            ? Compression::kBzip2
                                 : Compression::kNone;
}

std::string compress(std::string text, Compression how) {
  if (how == Compression::kNone) return text;
  if (how == Compression::kGzip) return to_bgzf(text);
  std::string out(text.size() + text.size() / 50 + 4096, 0);  // above each library's worst case
  size_t size = 0;
  if (how == Compression::kZstd) {
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
    require_compressed(context != nullptr);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    size = ZSTD_compress2(context.get(), out.data(), out.size(), text.data(), text.size());
    require_compressed(ZSTD_isError(size) == 0);
  } else if (how == Compression::kXz) {
    require_compressed(lzma_easy_buffer_encode(/*preset=*/2, LZMA_CHECK_CRC64, nullptr,
                                               reinterpret_cast<const uint8_t*>(text.data()), text.size(),
                                               reinterpret_cast<uint8_t*>(out.data()), &size, out.size()) == LZMA_OK);
  } else {
    unsigned length = out.size();
    require_compressed(length == out.size() &&
                       BZ2_bzBuffToBuffCompress(out.data(), &length, text.data(), text.size(), 9, 0, 0) == BZ_OK);
    size = length;
  }
  out.resize(size);
  return out;
}

}  // namespace kindb
