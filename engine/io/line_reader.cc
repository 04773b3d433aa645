#include "engine/io/line_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/core/error.h"
#include "engine/simd/bases.h"

namespace kindb {

std::optional<std::string_view> LineReader::next() {
  while (const auto line = next_as_is()) {
    if (const std::string_view trimmed = trim_blanks(*line); !trimmed.empty()) return trimmed;
  }
  return std::nullopt;
}

std::optional<std::string_view> LineReader::next_as_is() {
  constexpr size_t kPiece = 256 << 10, kLongestLine = 1 << 20, kSlack = simd::kMaxVectorBytes;
  for (;;) {
    const std::string_view rest =
        std::string_view(buffer_).substr(at_, buffer_.size() - std::min(buffer_.size(), at_ + kSlack));
    const size_t length = simd::line_length(rest);
    // The byte after a CR decides whether it is half of a CRLF.
    if (length + 1 >= rest.size() && !ended_ && length <= kLongestLine) {
      const size_t kept = rest.size();
      buffer_.erase(0, std::exchange(at_, 0)).resize(kept + kPiece + kSlack);
      const size_t count = bytes_->read(std::span(buffer_).subspan(kept, kPiece));
      buffer_.resize(kept + count + kSlack);
      ended_ = count < kPiece;
      continue;
    }
    if (rest.empty()) return std::nullopt;
    ++line_;
    lacked_newline_ = length == rest.size();
    at_ += std::min(rest.size(), length + (rest.substr(length).starts_with("\r\n") ? 2 : 1));
    std::string_view line = rest.substr(0, length);
    if (length > kLongestLine) fail("the line is longer than 1 MiB");
    if (line.find('\0') != std::string_view::npos) fail("this is not plain text (UTF-8); is it UTF-16?");
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    return line;
  }
}

void LineReader::fail(std::string_view cause) const { throw InputError(fmt::format("{}:{}: {}", path_, line_, cause)); }

}  // namespace kindb
