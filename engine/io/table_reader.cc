#include "engine/io/table_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "engine/core/error.h"
#include "engine/core/utf8.h"
#include "engine/io/encoding.h"

namespace kindb {
namespace {

constexpr size_t kHeadLines = 100;

}  // namespace

TableReader::TableReader(std::unique_ptr<ByteStream> bytes, std::string path, size_t block_bytes,
                         const std::string& encoding)
    : lines_(to_utf8(std::move(bytes), encoding, path), path, block_bytes), path_(std::move(path)) {
  for (std::optional<std::string_view> line; head_.size() < kHeadLines && (line = lines_.next_as_is());)
    head_.emplace_back(*line);
}

TableReader::TableReader(char separator, std::string path) : lines_(path), path_(std::move(path)) { start(separator); }

std::vector<std::vector<std::string>> TableReader::head(char separator) const {
  std::vector<std::vector<std::string>> rows;
  const auto keep = [&](Row row) {
    if (!row.empty()) rows.emplace_back(row.begin(), row.end());
  };
  RowSplitter splitter(separator);
  for (const std::string& line : head_) {
    if (splitter.held_line_is_row(line)) keep(splitter.release());
    keep(splitter.add(line));
  }
  if (head_.size() < kHeadLines) keep(splitter.release());
  return rows;
}

void TableReader::start(char separator) { splitter_ = std::make_unique<RowSplitter>(separator); }

void TableReader::resume(const LineBlocks::Block& block, size_t lines_before) {
  row_line_ += lines_before - lines_.lines_read();
  lines_.resume(block, lines_before);
}

std::optional<std::string_view> TableReader::next_line() {
  const size_t head_left = head_.size() - head_taken_;
  if (!within_row()) row_line_ = lines_.lines_read() - head_left + (unsplit_line_ ? 0 : 1);
  if (unsplit_line_) return std::exchange(unsplit_line_, std::nullopt);
  if (head_left != 0) return head_[head_taken_++];
  return lines_.next_as_is();
}

TableReader::Row TableReader::next() {
  for (;;) {
    const std::optional<std::string_view> line = next_line();
    if (!line && !lines_.in_last_block()) return {};
    if (line && splitter_->held_line_is_row(*line)) unsplit_line_ = line;
    const bool splits = line && !unsplit_line_;
    if (splits && !lines_.only_ascii() && !is_utf8(*line)) fail(wrong_encoding("UTF-8"));
    const Row row = splits ? splitter_->add(*line) : splitter_->release();
    if (splitter_->is_runaway() || (!line && within_row()))
      fail("a quote opens here, and does not close where its cell ends");
    if (!line || !row.empty()) return row;
  }
}

void TableReader::fail(std::string_view cause) const {
  throw InputError(fmt::format("{}:{}: {}", path_, row_line_, cause));
}

bool is_spaced_as_by_r(const TableReader& reader) {
  const auto lines = reader.head(TableReader::kWholeLines);
  if (lines.empty() || !lines[0][0].starts_with('"')) return false;
  const auto rows = reader.head(' ');
  return !rows.empty() && rows[0].size() > 1 && lines[0][0] == fmt::format("\"{}\"", fmt::join(rows[0], "\" \""));
}

// Between commas, R gives the names an empty header cell, and a cell too many is more likely a decimal comma. An empty
// last cell is more likely a stray separator, unless the names are R's own, which begin at 1.
bool has_row_names(const std::vector<std::string>& header, std::span<const std::vector<std::string>> rows,
                   char separator) {
  if (rows.empty() || (separator != '\t' && separator != ' ')) return false;
  const auto has_cell_more = [&](const auto& row) { return row.size() == header.size() + 1 && !row[0].empty(); };
  const auto ends_filled = [](const auto& row) { return !row.back().empty(); };
  return std::ranges::all_of(rows, has_cell_more) && (rows[0][0] == "1" || std::ranges::any_of(rows, ends_filled));
}

}  // namespace kindb
