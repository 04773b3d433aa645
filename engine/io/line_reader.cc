#include "engine/io/line_reader.h"

#include <fmt/format.h>

#include "engine/core/error.h"
#include "engine/core/utf8.h"
#include "engine/simd/bases.h"

namespace kindb {

std::optional<std::string_view> LineReader::next() {
  while (const auto line = next_as_is()) {
    if (const std::string_view trimmed = trim_blanks(*line); !trimmed.empty()) return trimmed;
  }
  return std::nullopt;
}

void LineReader::resume(const LineBlocks::Block& block, size_t lines_before) {
  rest_ = block.text;
  block_has_nul_ = rest_.find('\0') != std::string_view::npos;
  only_ascii_ = only_ascii_ && is_ascii(rest_);
  last_block_ = block.last;
  line_ = lines_before;
}

std::optional<std::string_view> LineReader::next_as_is() {
  if (rest_.empty() && blocks_ && !last_block_) resume(blocks_->next(buffer_), line_);
  if (rest_.empty()) return std::nullopt;
  ++line_;
  std::string_view line = rest_.substr(0, simd::line_length(rest_));
  rest_.remove_prefix(line.size());
  lacked_newline_ = rest_.empty();
  if (!rest_.empty()) rest_.remove_prefix(rest_[0] == '\r' && rest_.size() > 1 && rest_[1] == '\n' ? 2 : 1);
  if (line.size() > LineBlocks::kLongestLine) fail("the line is longer than 1 MiB");
  if (block_has_nul_ && line.find('\0') != std::string_view::npos)
    fail("this is not plain text (UTF-8); is it UTF-16?");
  if (!only_ascii_ && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  return line;
}

void LineReader::fail(std::string_view cause) const { throw InputError(fmt::format("{}:{}: {}", path_, line_, cause)); }

}  // namespace kindb
