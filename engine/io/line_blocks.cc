#include "engine/io/line_blocks.h"

#include "engine/simd/bases.h"

namespace kindb {

LineBlocks::Block LineBlocks::next(std::string& buffer) {
  for (;;) {
    const size_t room = begun_line_.size() + block_bytes_ + simd::kMaxVectorBytes;
    if (buffer.size() < room) buffer.resize(room);
    const size_t kept = begun_line_.copy(buffer.data(), begun_line_.size());
    const size_t count = bytes_->read(std::span(buffer).subspan(kept, block_bytes_));
    const std::string_view text(buffer.data(), kept + count);
    ended_ = count < block_bytes_;
    if (ended_) return {text, true};
    // The byte after a CR decides whether it is half of a CRLF.
    size_t whole = text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0)).find_last_of("\r\n") + 1;
    if (whole == 0 && text.size() > kLongestLine + 1) whole = text.size();
    begun_line_ = text.substr(whole);
    if (whole != 0) return {text.substr(0, whole), false};
  }
}

}  // namespace kindb
