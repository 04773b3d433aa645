#include "engine/io/encoding.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "engine/core/error.h"

namespace kindb {
namespace {

class ConvertedText final : public ByteStream {
 public:
  ConvertedText(std::unique_ptr<ByteStream> bytes, std::string encoding, std::string path)
      : bytes_(std::move(bytes)),
        encoding_(std::move(encoding)),
        path_(std::move(path)),
        converter_(iconv_open("UTF-8", encoding_.c_str())) {
    if (reinterpret_cast<intptr_t>(converter_) == -1) {
      throw InputError(
          fmt::format("--encoding must be one that `iconv -l` lists, such as windows-1252, not '{}'", encoding_));
    }
  }
  ConvertedText(const ConvertedText&) = delete;
  ConvertedText& operator=(const ConvertedText&) = delete;
  ~ConvertedText() override { iconv_close(converter_); }

  size_t read(std::span<char> out) override {
    while (text_.size() < out.size() && !ended_) convert_piece();
    const size_t count = text_.copy(out.data(), out.size());
    text_.erase(0, count);
    return count;
  }

 private:
  void convert_piece() {
    constexpr size_t kPieceBytes = 1 << 16;
    std::string piece(kPieceBytes, 0), converted(kPieceBytes, 0);
    piece.resize(bytes_->read(piece));
    ended_ = piece.size() < kPieceBytes;
    piece.insert(0, begun_letter_);
    char* in = piece.data();
    size_t left = piece.size();
    for (int error = E2BIG; error == E2BIG;) {
      char* out = converted.data();
      size_t room = converted.size();
      error = iconv(converter_, &in, &left, &out, &room) == SIZE_MAX ? errno : 0;
      text_.append(converted.data(), out);
      line_ += std::count(converted.data(), out, '\n');
      if (error == EILSEQ || (error == EINVAL && ended_))
        throw InputError(fmt::format("{}:{}: {}", path_, line_, wrong_encoding(encoding_)));
    }
    begun_letter_.assign(in, left);
  }

  std::unique_ptr<ByteStream> bytes_;
  std::string encoding_;
  std::string path_;
  iconv_t converter_;
  std::string begun_letter_;  // at the end of the last piece
  std::string text_;          // converted, and not yet read
  size_t line_ = 1;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<ByteStream> to_utf8(std::unique_ptr<ByteStream> bytes, const std::string& encoding,
                                    const std::string& path) {
  auto peeked = PrefixedStream::peek(std::move(bytes));
  const std::string_view head = peeked->head();
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF"))
    return std::make_unique<ConvertedText>(std::move(peeked), "UTF-16", path);
  if (!encoding.empty() && !head.starts_with("\xEF\xBB\xBF"))
    return std::make_unique<ConvertedText>(std::move(peeked), encoding, path);
  // The reader of lines would refuse these too, but it knows of no flag.
  if (head.find('\0') != std::string_view::npos)
    throw InputError(fmt::format("{}:1: {}", path, wrong_encoding("UTF-8")));
  return peeked;
}

std::string wrong_encoding(std::string_view encoding) {
  return fmt::format(
      "this is not {} text; save the file as UTF-8, or give --encoding, such as windows-1252 or utf-16le", encoding);
}

}  // namespace kindb
