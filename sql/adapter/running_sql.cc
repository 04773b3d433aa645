#include "sql/adapter/running_sql.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "sql/adapter/sqlite.h"

namespace kindb::sql {
namespace {

bool is_word_letter(unsigned char letter) {
  return letter >= 0x80 || std::isalnum(letter) != 0 || letter == '_' || letter == '$';
}

std::vector<std::string> words_of(std::string_view sql) {
  std::vector<std::string> words;
  while (!sql.empty()) {
    if (sql.starts_with("--") || sql.starts_with("/*")) {
      const std::string_view ending = sql[0] == '-' ? "\n" : "*/";
      sql.remove_prefix(std::min(sql.find(ending, 2), sql.size() - ending.size()) + ending.size());
    } else if (std::string_view("'\"`[").find(sql[0]) != std::string_view::npos) {
      const std::string held = take_quoted(sql);
      const bool looks_like_punctuation = held.size() == 1 && !is_word_letter(held[0]);
      words.push_back(looks_like_punctuation ? "" : lower_case(held));
    } else {
      const size_t letters = std::ranges::find_if_not(sql, is_word_letter) - sql.begin();
      const size_t length = std::max({letters, std::min(sql.find_first_not_of("<>=!"), sql.size()), size_t{1}});
      if (static_cast<unsigned char>(sql[0]) > ' ') words.push_back(lower_case(sql.substr(0, length)));
      sql.remove_prefix(length);
    }
  }
  return words;
}

// A view, table or trigger. A trigger goes by its table's name.
struct StoredSql {
  std::string schema;
  std::string name;
  std::string sql;  // empty once it has been taken, or if it cannot matter
};

// In the order in which SQL looks for a name. Tables and triggers run their SQL only for a statement that writes.
std::vector<StoredSql> stored_sql(Database db, bool writing) {
  std::vector<StoredSql> stored;
  for (const std::string& schema : db.schemas()) {
    Statement rows =
        db.prepare("SELECT tbl_name, iif(type = 'view' OR ? AND (type = 'trigger' OR rootpage), sql, '') FROM " +
                   quote_name(schema) + ".sqlite_master WHERE type != 'index'");
    for (rows.with(writing); rows.step();)
      stored.push_back({lower_case(schema), lower_case(rows[0].text()), std::string(rows[1].text())});
  }
  return stored;
}

// The places of the words that stand where a table's name can, so that a column is not taken for a view of its name.
std::vector<size_t> table_places(const std::vector<std::string>& words) {
  constexpr std::array<std::string_view, 11> kBeforeTable{"from",    "join",   "in",    "into", "update",  "table",
                                                          "replace", "ignore", "abort", "fail", "rollback"};
  std::vector<size_t> places;
  std::vector<bool> in_from{false};  // for each open bracket
  for (size_t at = 1; at < words.size(); ++at) {
    const std::string& before = words[at - 1];
    if (before == "(") in_from.push_back(in_from.back() && (at < 2 || words[at - 2] != "using"));
    if (before == ")" && in_from.size() > 1) in_from.pop_back();
    if (before == "from" || before == "join") in_from.back() = true;
    if (before == "select" || before == "where" || before == "by") in_from.back() = false;
    if (std::ranges::count(kBeforeTable, before) != 0 || (in_from.back() && (before == "," || before == "(")))
      places.push_back(at + 2 < words.size() && words[at + 1] == "." ? at + 2 : at);
  }
  return places;
}

// Moves into `texts` whatever in `stored` the words of texts[number] may name.
void add_named_texts(std::vector<SqlText>& texts, size_t number, std::vector<StoredSql>& stored) {
  const SqlText text = texts[number];
  for (const size_t at : table_places(text.words)) {
    const auto first = std::ranges::find(stored, text.words[at], &StoredSql::name);
    if (first == stored.end()) continue;
    const bool qualified = at >= 2 && text.words[at - 1] == ".";
    // A view may say "main.x" of its own schema only if that is main, so its home settles every name.
    const std::string& schema = !text.home.empty() ? text.home : qualified ? text.words[at - 2] : first->schema;
    for (StoredSql& object : stored) {
      // A temporary trigger can belong to a table of any schema, and so cannot tell which that name means.
      const bool temporary = object.schema == "temp";
      const bool in_reach = object.schema == schema || temporary || (schema == "temp" && !qualified);
      if (object.name == text.words[at] && in_reach && !object.sql.empty())
        texts.push_back({temporary ? "" : object.schema, words_of(std::exchange(object.sql, ""))});
    }
  }
}

void note_what_is_in(const SqlText& text, RunningStatement& statement) {
  struct Bracket {
    bool in_list = false;
    bool has_comma = false;
  };
  std::vector<Bracket> open(1);
  bool after_where = false;  // An OR before that is INSERT OR REPLACE, or belongs to a join's ON.
  for (size_t at = 1; at + 1 < text.words.size(); ++at) {
    const std::string& word = text.words[at];
    if (word == "(") open.push_back({.in_list = open.back().in_list || text.words[at - 1] == "in"});
    if (word == ",") open.back().has_comma = true;
    if (word == ")" && open.back().has_comma && text.words[at + 1] == "in") statement.has_row_value_in = true;
    if (word == ")" && open.size() > 1) {
      const bool wrapped_again = open.back().has_comma && text.words[at + 1] == ")";  // as in ((a, b)) IN
      open.pop_back();
      open.back().has_comma = open.back().has_comma || wrapped_again;
    }
    if (word == "collate") statement.has_collation = true;
    if (word == "collate" && open.back().in_list) statement.has_collation_in_list = true;
    if (word == "where") after_where = true;
    if (word == "left" || word == "full" || (word == "or" && after_where)) statement.hides_conditions = true;
  }
}

bool is_equality(std::string_view word) { return word == "=" || word == "==" || word == "in" || word == "is"; }

}  // namespace

std::vector<RunningStatement> running_statements(Database db) {
  std::vector<RunningStatement> running;
  // The newest come first. One that has never returned to its caller is running, so older ones are only waiting.
  for (sqlite3_stmt* next = nullptr; (next = sqlite3_next_stmt(db.raw(), next)) != nullptr;) {
    if (sqlite3_stmt_busy(next) == 0 || sqlite3_sql(next) == nullptr) continue;
    const bool on_first_step = sqlite3_stmt_status(next, SQLITE_STMTSTATUS_VM_STEP, 0) == 0;
    const bool writing = sqlite3_stmt_readonly(next) == 0;
    std::vector<SqlText> texts{{"", words_of(sqlite3_sql(next))}};
    std::vector<StoredSql> stored = stored_sql(db, writing);
    for (size_t number = 0; number < texts.size(); ++number) add_named_texts(texts, number, stored);
    running.push_back({on_first_step && !(writing && db.in_transaction()), std::move(texts)});
    for (const SqlText& text : running.back().texts) note_what_is_in(text, running.back());
    if (on_first_step) break;
  }
  return running;
}

bool RunningStatement::may_hide_equality_on(std::string_view column) const {
  if (!hides_conditions) return false;
  for (const auto& [home, words] : texts) {
    for (size_t at = std::ranges::find(words, "where") - words.begin() + 1; at < words.size(); ++at) {
      if (words[at] != column) continue;
      const size_t before = at >= 3 && words[at - 1] == "." ? at - 3 : at - 1;
      if (is_equality(words[before]) || (at + 1 < words.size() && is_equality(words[at + 1]))) return true;
    }
  }
  return false;
}

}  // namespace kindb::sql
