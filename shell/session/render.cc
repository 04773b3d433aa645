#include "shell/session/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "engine/core/json.h"
#include "engine/core/utf8.h"
#include "shell/session/text.h"

namespace kindb::shell {
namespace {

using sql::Value;
using Type = Value::Type;

using sql::Statement;
using NextRow = std::function<bool()>;  // steps the statement

bool is_number(Value value) { return value.type() == Type::kInteger || value.type() == Type::kReal; }

// Numbers and BLOBs, which are spelled alike in every mode. Adds nothing for text or NULL.
void append_plain(std::string& line, Value value) {
  if (value.type() == Type::kInteger) {
    line += fmt::format_int(value.integer()).c_str();
  } else if (value.type() == Type::kReal) {
    const size_t start = line.size();
    fmt::format_to(std::back_inserter(line), "{}", value.real());
    if (line.find_first_of(".en", start) == std::string::npos) line += ".0";
  } else if (value.type() == Type::kBlob) {
    for (const std::byte byte : value.blob())
      fmt::format_to(std::back_inserter(line), "{:02X}", static_cast<int>(byte));
  }
}

void append_tsv(std::string& line, std::string_view text) {
  for (const char letter : text) {
    if (letter == '\t' || letter == '\n' || letter == '\r') {
      line += letter == '\t' ? "\\t" : letter == '\n' ? "\\n" : "\\r";
    } else {
      line += letter;
    }
  }
}

void render_separated(const Statement& statement, const NextRow& next_row, char separator,
                      void (*append_text)(std::string&, std::string_view), const TextWriter& write) {
  const int columns = statement.column_count();
  std::string line;
  const auto end_field = [&](int column) { line += column + 1 < columns ? separator : '\n'; };
  bool more = next_row();  // before the header, so that a statement that fails prints nothing
  for (int column = 0; column < columns; ++column) {
    append_text(line, statement.column_name(column));
    end_field(column);
  }
  write(line);
  for (; more; more = next_row()) {
    line.clear();
    for (int column = 0; column < columns; ++column) {
      const Value value = statement[column];
      if (value.type() == Type::kText) append_text(line, value.text());
      append_plain(line, value);
      end_field(column);
    }
    write(line);
  }
}

void render_json(const Statement& statement, const NextRow& next_row, const TextWriter& write) {
  bool first = true;
  while (next_row()) {
    std::string line = std::exchange(first, false) ? "[{" : ",\n {";
    for (int column = 0; column < statement.column_count(); ++column) {
      const Value value = statement[column];
      append_json(line += column == 0 ? "" : ", ", statement.column_name(column));
      line += ": ";
      if (value.type() == Type::kText) {
        append_json(line, value.text());
      } else if (value.type() == Type::kBlob) {
        append_plain(line += '"', value);
        line += '"';
      } else if (value.is_null() || !std::isfinite(value.real())) {
        line += "null";
      } else {
        append_plain(line, value);
      }
    }
    write(line + '}');
  }
  write(first ? "[]\n" : "]\n");
}

std::string table_cell(Value value) {
  if (value.type() == Type::kBlob) return fmt::format("<{} bytes>", value.blob().size());
  const bool fractional = value.type() == Type::kReal && std::abs(value.real()) < 1e5;
  return fractional ? fmt::format("{:.6g}", value.real()) : printable(value.text());
}

// Widths come from the first rows, so that a long result still streams.
void render_table(const Statement& statement, const NextRow& next_row, const TextWriter& write) {
  constexpr size_t kRowsMeasured = 1000;
  const int columns = statement.column_count();
  std::vector<std::vector<std::string>> held(1);
  std::vector<size_t> widths(columns);
  std::vector<bool> numeric(columns, true);
  for (int column = 0; column < columns; ++column) held[0].push_back(printable(statement.column_name(column)));
  for (bool more = true, first = true; more; held.clear()) {
    while (held.size() < kRowsMeasured && (more = next_row())) {
      held.emplace_back();
      for (int column = 0; column < columns; ++column) {
        numeric[column] = numeric[column] && (is_number(statement[column]) || statement[column].is_null());
        held.back().push_back(table_cell(statement[column]));
      }
    }
    for (const auto& row : held) {
      for (int column = 0; column < columns; ++column)
        widths[column] = std::max(widths[column], display_width(row[column]));
    }
    if (std::exchange(first, false)) {
      held.emplace(held.begin() + 1);
      for (const size_t width : widths) held[1].emplace_back(width, '-');
    }
    for (const auto& row : held) {
      std::string line;
      for (int column = 0; column < columns; ++column) {
        const std::string padding(widths[column] - display_width(row[column]), ' ');
        line += (numeric[column] ? padding + row[column] : row[column] + padding) + "  ";
      }
      write(line.erase(line.find_last_not_of(' ') + 1) + '\n');
    }
  }
}

}  // namespace

// A spreadsheet would run text that begins like a formula; an apostrophe keeps it text.
void append_csv(std::string& line, std::string_view text) {
  const bool formula = text.find_first_of("=+-@\t\r") == 0;
  if (!formula && !text.empty() && text.find_first_of(",;\"\t\r\n") == std::string_view::npos) {
    line += text;
    return;
  }
  line += formula ? "\"'" : "\"";
  for (const char letter : text) line.append(letter == '"' ? 2 : 1, letter);
  line += '"';
}

std::string printable(std::string_view text) {
  std::string escaped, shown;
  append_tsv(escaped, as_utf8(text));
  for (const char letter : escaped) {
    const auto byte = static_cast<unsigned char>(letter);
    shown += byte < ' ' || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, letter);
  }
  return shown;
}

size_t render(Statement& statement, Mode mode, const TextWriter& write, const RowVisitor& observe) {
  size_t rows = 0;
  const auto next_row = [&] {
    if (!statement.step()) return false;
    if (observe) observe(statement);
    ++rows;
    return true;
  };
  if (statement.column_count() == 0) {
    while (statement.step()) continue;
  } else if (mode == Mode::kTable) {
    render_table(statement, next_row, write);
  } else if (mode == Mode::kJson) {
    render_json(statement, next_row, write);
  } else {
    render_separated(statement, next_row, mode == Mode::kCsv ? ',' : '\t', mode == Mode::kCsv ? append_csv : append_tsv,
                     write);
  }
  return rows;
}

}  // namespace kindb::shell
