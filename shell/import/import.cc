// .import samples.csv meta
#include "shell/import/import.h"

#include <fmt/ranges.h>
#include <sqlite3.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "engine/core/words.h"
#include "shell/import/column_type.h"
#include "shell/import/sheet.h"
#include "shell/session/progress.h"
#include "sql/connection/arguments.h"

namespace kindb::shell {
namespace {

Sheet::Options sheet_options(const Given& given) {
  Sheet::Options options{.encoding = given.text("encoding")};
  if (given.has("header")) options.header = sql::parse_integer<size_t>("--header", given.text("header"));
  if (given.has("separator")) {
    const std::string text = given.text("separator");
    if (text != "tab" && text.size() != 1) sql::reject("--separator", text, "one character or tab");
    options.separator = text == "tab" ? '\t' : text[0];
  }
  return options;
}

bool is_totals_row(TableReader::Row row) {
  const std::string label = sql::lower_case(row[0]);
  return (label == "total" || label == "totals" || label == "grand total") &&
         std::ranges::any_of(row.subspan(1), is_a_number) &&
         std::ranges::all_of(row.subspan(1), [](std::string_view cell) { return cell.empty() || is_a_number(cell); });
}

bool mentions_any(std::string_view type, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return type.find(part) != std::string_view::npos; });
}

std::string with_type(const std::string& name, const std::string& type) {
  return type.empty() ? name : name + ' ' + type;
}

// Keeps what it reads, since a pipe cannot be read again.
class RecordedPipe final : public ByteStream {
 public:
  RecordedPipe(std::unique_ptr<ByteStream> pipe, std::string& record, size_t most_bytes)
      : pipe_(std::move(pipe)), record_(record), most_bytes_(most_bytes) {}

  size_t read(std::span<char> out) override {
    const size_t count = pipe_->read(out);
    if (record_.size() + count > most_bytes_)
      throw InputError("a pipe is held in memory, and this one holds more than --memory; save it as a file first");
    record_.append(out.data(), count);
    return count;
  }

 private:
  std::unique_ptr<ByteStream> pipe_;
  std::string& record_;
  size_t most_bytes_;
};

// The file is read twice: a column's type depends on all of its cells.
class Importer {
 public:
  Importer(Session& session, const Given& given)
      : session_(session), given_(given), path_(given.text("file")), table_(given.text("table")) {}

  void run() {
    std::error_code not_a_file;
    const auto bytes = static_cast<double>(std::filesystem::file_size(path_, not_a_file));
    const Progress progress(session_, not_a_file ? 0 : 2 * bytes);
    run_polled(
        *runtime_, [&] { session_.poll(); },
        [&](const std::stop_token& stop) {
          auto text = open_bytes(path_, runtime_->read_options(stop));
          if (not_a_file || path_ == "-")
            text = std::make_unique<RecordedPipe>(std::move(text), held_.emplace(), runtime_->settings().memory);
          survey(Sheet(std::move(text), path_, sheet_options(given_)), stop);
        });
    Sheet sheet(held_ ? std::make_unique<PrefixedStream>(*held_) : open_bytes(path_, runtime_->read_options({})), path_,
                sheet_options(given_));
    const auto transaction = session_.transaction();
    if (given_.has("replace")) drop_table();
    const bool exists = !session_.db().value("SELECT 1 FROM pragma_table_info(?)", table_).is_null();
    choose_columns(sheet, exists);
    const auto declare = [](const Target& column) { return with_type(sql::quote_name(column.name), column.type); };
    if (!exists) session_.query(fmt::format("CREATE TABLE {}({})", sql::quote_name(table_), list_columns(declare)));
    insert_rows(sheet);
    session_.commit();
    for (const std::string& warning : warnings_) tell("warning: " + warning);
    const auto describe = [](const Target& column) { return with_type(column.name, column.type); };
    const std::string outcome =
        exists ? fmt::format(", which now has {}",
                             session_.db().value("SELECT count(*) FROM " + sql::quote_name(table_)).integer())
               : " (" + list_columns(describe) + ')';
    tell(fmt::format("imported {} into {}{}", counted(rows_, "row"), table_, outcome));
  }

 private:
  struct Target {
    size_t place;  // in the file
    std::string name;
    std::string type;
    bool numeric = false;
    std::optional<char> decimal_mark;
  };

  // A slip of the name must not cost a collection.
  void drop_table() {
    if (!session_.db().value("SELECT 1 FROM pragma_table_list(?) WHERE type != 'table'", table_).is_null())
      throw InputError(fmt::format("{} is not an ordinary table, and will not be replaced", table_));
    session_.query("DROP TABLE IF EXISTS " + sql::quote_name(table_));
  }

  void survey(Sheet sheet, const std::stop_token& stop) {
    surveys_.resize(sheet.names().size());
    size_t named = sheet.names().size(), short_rows = 0;
    while (named > 0 && !sheet.is_named(named - 1)) --named;
    bool ends_in_totals = false;
    for (TableReader::Row row; !(row = sheet.next()).empty(); ++rows_) {
      throw_if_stopped(stop);
      for (size_t place = 0; place < row.size(); ++place) surveys_[place].add(row[place]);
      short_rows += row.size() < named ? 1 : 0;
      ends_in_totals = is_totals_row(row);
    }
    warnings_ = sheet.warnings();
    if (short_rows != 0)
      warnings_.push_back(fmt::format("{} ended early; the last columns are NULL there", counted(short_rows, "row")));
    if (ends_in_totals) {
      --rows_;
      warnings_.emplace_back("left out the last row, which holds totals");
    }
  }

  // A file with no header fills an existing table's columns in order.
  [[nodiscard]] Target existing_column(const Sheet& sheet, size_t place) const {
    const std::string& name = sheet.names()[place];
    sql::Statement found = session_.db().prepare(
        "SELECT name, upper(type) FROM pragma_table_info(?1) WHERE iif(?2, cid = ?3, name = ?4 COLLATE NOCASE)");
    if (!found.with(table_, sheet_options(given_).header == 0, place, name).step())
      sheet.fail(fmt::format("table {} has no column {}; add it with ALTER TABLE, or use a new table", table_, name));
    return {place, std::string(found[0].text()), std::string(found[1].text())};
  }

  void choose_columns(const Sheet& sheet, bool exists) {
    bool text_option_used = !given_.has("text");
    std::set<char> sheet_marks;
    for (size_t place = 0; place < surveys_.size(); ++place) {
      if (surveys_[place].is_empty && !sheet.is_named(place)) continue;
      Target& column =
          columns_.emplace_back(exists ? existing_column(sheet, place) : Target{place, sheet.names()[place]});
      text_option_used = text_option_used || is_listed("text", column);
      column.numeric = holds_numbers(sheet, column);
      if (column.numeric) sheet_marks.insert(surveys_[place].marks.begin(), surveys_[place].marks.end());
    }
    if (const int most = sqlite3_limit(session_.db().raw(), SQLITE_LIMIT_COLUMN, -1); std::ssize(columns_) > most)
      sheet.fail(fmt::format("there are {} columns, and a table holds at most {}", columns_.size(), most));
    if (!text_option_used) sql::reject("--text", given_.text("text"), "all, or names of the file's columns");
    for (Target& column : columns_) {
      const ColumnSurvey& survey = surveys_[column.place];
      if (column.numeric) column.decimal_mark = choose_decimal_mark(column, sheet_marks, sheet.separator());
      if (!exists && column.numeric) {
        column.type = survey.fraction_marks.contains(column.decimal_mark.value_or('.')) ? "REAL" : "INTEGER";
        if (survey.numbers < survey.values) mixed_.push_back(column.name);
      } else if (!exists && (is_listed("text", column) || !survey.is_empty)) {
        column.type = "TEXT";
      }
    }
  }

  [[nodiscard]] bool is_listed(std::string_view option, const Target& column) const {
    return given_.mentions(option, "all") || given_.mentions(option, column.name);
  }

  bool holds_numbers(const Sheet& sheet, const Target& column) {
    const ColumnSurvey& survey = surveys_[column.place];
    const bool declared = mentions_any(column.type, {"INT", "REAL", "FLOA", "DOUB", "NUM", "DEC"});
    if (!declared && (is_listed("text", column) || mentions_any(column.type, {"CHAR", "CLOB", "TEXT"}))) return false;
    if (!survey.is_numeric()) {
      if (survey.has_units() && !declared)
        warnings_.push_back(column.name + " has units or signs beside its numbers, so it is text and compares as text");
      return declared;
    }
    if (is_listed("numbers", column)) return true;
    const int signs = survey.signs_of_identifiers(column.name, column.place == 0);
    if (signs >= 2 && !declared) {
      warnings_.push_back(
          fmt::format("{0} holds identifiers, so it is text; give --numbers \"{0}\" if not", column.name));
      return false;
    }
    if (!survey.is_doubtful() || (declared && signs == 0)) return true;
    const std::string doubt =
        fmt::format("{} in {} loses its last zero as a number; if it is an identifier, {}", survey.with_final_zero,
                    column.name, declared ? "make the column TEXT" : fmt::format("give --text \"{}\"", column.name));
    if (signs != 0) sheet.fail(fmt::format("{}, and otherwise give --numbers \"{}\"", doubt, column.name));
    warnings_.push_back(doubt);
    return true;
  }

  // The mark that the column shows, or else the sheet. Nothing if they show both, or if it is a matter of custom.
  std::optional<char> choose_decimal_mark(const Target& column, const std::set<char>& sheet_marks, char separator) {
    constexpr std::string_view kMarks[] = {"point", "comma"};
    if (given_.has("decimal")) return ".,"[sql::choose("--decimal", given_.text("decimal"), kMarks)];
    const ColumnSurvey& survey = surveys_[column.place];
    const std::set<char>& marks = survey.marks.empty() ? sheet_marks : survey.marks;
    // Programs write 1.234 all the time. Spreadsheets separate by semicolons just where that would be over a thousand.
    if (marks.empty() && !survey.has_comma && separator != ';') return '.';
    if (marks.size() != 1) return std::nullopt;
    if (marks.contains(',') && !survey.fraction_marks.empty())
      warnings_.push_back(fmt::format("read {} with a decimal comma, as in 1.234,5", column.name));
    if (marks.contains('.') && survey.has_comma)
      warnings_.push_back(fmt::format("read the commas in {} as thousands, as in 1,234.5", column.name));
    return *marks.begin();
  }

  [[nodiscard]] std::string list_columns(const std::function<std::string(const Target&)>& spell) const {
    std::string list;
    for (const Target& column : columns_) list += (list.empty() ? "" : ", ") + spell(column);
    return list;
  }

  [[nodiscard]] Number number_in(const Sheet& sheet, const Target& column, std::string_view cell) const {
    const std::optional<Number> number = read_number(cell, column.decimal_mark.value_or('.'));
    if (number && (column.decimal_mark || number == read_number(cell, ','))) return *number;
    if (is_a_number(cell)) {
      sheet.fail(fmt::format("{} in {} {}", cell, column.name,
                             column.decimal_mark
                                 ? "does not have the column's decimal mark; correct it, or give --text and the column"
                                 : "depends on the decimal mark; give --decimal point or --decimal comma"));
    }
    sheet.fail(fmt::format("{} holds numbers, but here it has {}; correct it{}", column.name, sql::quote_text(cell),
                           mixed_.empty() ? "" : fmt::format(", or give --text \"{}\"", fmt::join(mixed_, ","))));
  }

  void insert_rows(Sheet& sheet) {
    sql::Statement insert = session_.db().prepare(
        fmt::format("INSERT INTO {}({}) VALUES ({})", sql::quote_name(table_),
                    list_columns([](const Target& column) { return sql::quote_name(column.name); }),
                    list_columns([](const Target&) { return "?"; })));
    for (size_t done = 0; done < rows_; ++done) {
      session_.poll();
      const TableReader::Row row = sheet.next();
      if (row.empty()) sheet.fail("the file changed while it was read");
      insert.reset();
      for (int parameter = 1; const Target& column : columns_) {
        const std::string_view cell = column.place < row.size() ? row[column.place] : "";
        const auto bind = [&](auto value) { insert.bind(parameter++, value); };
        if (column.numeric ? is_missing(cell) : cell.empty()) {
          bind(sql::Value());
        } else {
          column.numeric ? std::visit(bind, number_in(sheet, column, cell)) : bind(cell);
        }
      }
      try {
        insert.step();
      } catch (const sql::SqlError& error) {
        sheet.fail(error.what());
      }
    }
  }

  Session& session_;
  const Given& given_;
  std::shared_ptr<Runtime> runtime_ = session_.registry().connection->runtime();
  std::string path_;
  std::string table_;
  std::optional<std::string> held_;  // the text of a pipe
  std::vector<ColumnSurvey> surveys_;
  size_t rows_ = 0;
  std::vector<Target> columns_;
  std::vector<std::string> mixed_;  // new numeric columns that also hold words
  std::vector<std::string> warnings_;
};

}  // namespace

Verb import_verb() {
  return {
      .name = "import",
      .summary = "Read a CSV or TSV file, such as metadata, into a table",
      .description =
          "The separator, the header and the columns' types are found from the content. If something is ambiguous, "
          "nothing is imported, and the message names the option that settles it.",
      .examples = {"kindb import refs.kindb samples.csv meta"},
      .parameters = {{"file", Parameter::kPositional, Operand::file(),
                      "This is the file to read, which may be compressed, or - for standard input."},
                     {"table", Parameter::kPositional, Operand::table(),
                      "This table is created. If it exists, the rows are appended to it."},
                     {"replace", Parameter::kFlag, {}, "If the table exists, replace it instead of appending to it."},
                     {"encoding", Parameter::kOption, Operand::text("NAME"),
                      "Read text in this encoding, such as windows-1252. The default is UTF-8, or UTF-16 if the file "
                      "is marked so."},
                     {"text", Parameter::kOption, Operand::text("COLUMN,..."),
                      "Keep these columns as text, even if they look like numbers. The word all means every column."},
                     {"numbers", Parameter::kOption, Operand::text("COLUMN,..."),
                      "In these columns, read a value such as 1280.10 as a number, not as an identifier. The word all "
                      "means every column."},
                     {"decimal", Parameter::kOption, Operand::one_of({"point", "comma"}),
                      "Say which decimal mark the numbers have."},
                     {"separator", Parameter::kOption, Operand::text("CHARACTER"),
                      "Split the cells at this character. Write tab for a tab."},
                     {"header", Parameter::kOption, Operand::text("N"),
                      "Take row N as the header, not counting empty rows. Give 0 if there is no header."}},
      .run = [](Session& session, const Given& given) { Importer(session, given).run(); },
      .creates_catalogue = true};
}

}  // namespace kindb::shell
