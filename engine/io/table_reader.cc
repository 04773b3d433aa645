#include "engine/io/table_reader.h"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>

#include "engine/core/error.h"

namespace kindb {

// Turns lines into rows. A quoted cell may span lines.
class TableReader::Splitter {
 public:
  explicit Splitter(char separator) : separator_(separator) {
    csv_init(&parser_, CSV_REPALL_NL);
    csv_set_delim(&parser_, separator);
  }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  // The row that `line` ends, if it ends one that is not empty. Valid while `line` is, and until the next call.
  Row add(std::string_view line) {
    cells_.clear();
    if (separator_ == kWholeLines) {
      cells_.push_back(line);
    } else if (!within_row_ && line.find('"') == std::string_view::npos) {
      // libcsv takes a byte at a time, and most lines have no quote for it to judge.
      for (size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 1)
        cells_.push_back(line.substr(begin, (end = line.find(separator_, begin)) - begin));
    } else {
      parse(line);
    }
    bool filled = false;
    for (std::string_view& cell : cells_) filled = !(cell = trim_blanks(cell)).empty() || filled;
    return filled ? Row(cells_) : Row();
  }

  [[nodiscard]] bool within_row() const { return within_row_; }
  [[nodiscard]] bool is_runaway() const { return malformed_ || row_bytes_ > 16 << 20; }

 private:
  void parse(std::string_view line) {
    const bool continues = within_row_;
    if (!continues) text_.clear(), ends_.clear(), row_bytes_ = 0;
    // A stray quote could swallow rows unseen, so a cell that goes on must keep to the rules.
    csv_set_opts(&parser_, CSV_REPALL_NL | (within_row_ ? CSV_STRICT : 0));
    within_row_ = true;
    row_bytes_ += line.size() + 1;
    // Nothing may be thrown through libcsv, so its callbacks get room beforehand.
    text_.reserve(row_bytes_);
    ends_.reserve(row_bytes_);
    const auto end_cell = [](void* cell, size_t length, void* self) {
      auto& splitter = *static_cast<Splitter*>(self);
      splitter.ends_.push_back(splitter.text_.append(static_cast<const char*>(cell), length).size());
    };
    const auto end_row = [](int /*terminator*/, void* self) { static_cast<Splitter*>(self)->within_row_ = false; };
    for (const std::string_view piece : {line, std::string_view("\n")}) {
      if (csv_parse(&parser_, piece.data(), piece.size(), end_cell, end_row, this) == piece.size()) continue;
      if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
      malformed_ = true;
    }
    // Lines that each have a whole row's separators are rows, joined by two stray quotes.
    if (continues || within_row_) {
      const auto separators = std::ranges::count(line, separator_);
      separators_a_line_ = !continues || separators == separators_a_line_ ? separators : 0;
      malformed_ =
          malformed_ || (!within_row_ && separators_a_line_ != 0 && separators_a_line_ + 1 == std::ssize(ends_));
    }
    for (size_t cell = 0, begin = 0; !within_row_ && cell < ends_.size(); begin = ends_[cell++])
      cells_.push_back(std::string_view(text_).substr(begin, ends_[cell] - begin));
  }

  char separator_;
  csv_parser parser_{};
  bool within_row_ = false;
  bool malformed_ = false;
  ptrdiff_t separators_a_line_ = 0;
  size_t row_bytes_ = 0;
  std::string text_;
  std::vector<size_t> ends_;
  std::vector<std::string_view> cells_;
};

TableReader::TableReader(std::unique_ptr<ByteStream> bytes, std::string path, size_t block_bytes)
    : lines_(std::move(bytes), path, block_bytes), path_(std::move(path)) {
  constexpr size_t kHeadLines = 100;
  for (std::optional<std::string_view> line; head_.size() < kHeadLines && (line = lines_.next_as_is());)
    head_.emplace_back(*line);
}

TableReader::TableReader(char separator, std::string path) : lines_(path), path_(std::move(path)) { start(separator); }

TableReader::~TableReader() = default;

std::vector<std::vector<std::string>> TableReader::head(char separator) const {
  std::vector<std::vector<std::string>> rows;
  Splitter splitter(separator);
  for (const std::string& line : head_) {
    if (const Row row = splitter.add(line); !row.empty()) rows.emplace_back(row.begin(), row.end());
  }
  return rows;
}

void TableReader::start(char separator) { splitter_ = std::make_unique<Splitter>(separator); }

void TableReader::resume(const LineBlocks::Block& block, size_t lines_before) {
  row_line_ += lines_before - lines_.lines_read();
  lines_.resume(block, lines_before);
}

bool TableReader::within_row() const { return splitter_->within_row(); }

TableReader::Row TableReader::next() {
  for (;;) {
    const bool in_head = head_taken_ < head_.size();
    if (!within_row()) row_line_ = (in_head ? head_taken_ : lines_.lines_read()) + 1;
    const auto line = in_head ? std::optional<std::string_view>(head_[head_taken_++]) : lines_.next_as_is();
    const Row row = line ? splitter_->add(*line) : Row();
    if (splitter_->is_runaway() || (!line && within_row() && lines_.in_last_block()))
      fail("a quote opens here, and does not close where its cell ends");
    if (!line || !row.empty()) return row;
  }
}

void TableReader::fail(std::string_view cause) const {
  throw InputError(fmt::format("{}:{}: {}", path_, row_line_, cause));
}

}  // namespace kindb
