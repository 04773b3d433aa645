#include "shell/session/mistake.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "shell/session/render.h"
#include "shell/session/text.h"

namespace kindb::shell {
namespace {

std::string on_one_line(std::string_view sql) {
  std::string text(sql);
  std::ranges::replace(text, '\t', ' ');
  return printable(text);
}

}  // namespace

// A long line is cut to fit a narrow terminal, or the caret would wrap away from its place.
Mistake::Mistake(const sql::SqlError& error, std::string_view sql, size_t offset)
    : SqlError(error), lines_before(std::ranges::count(sql.substr(0, offset), '\n')) {
  constexpr size_t kMostBefore = 44, kMostAfter = 26;
  std::string_view before = sql.substr(0, offset), after = sql.substr(offset);
  before.remove_prefix(before.rfind('\n') + 1);
  after = after.substr(0, after.find_first_of("\r\n"));
  const std::string_view near_before = last_letters(before, kMostBefore), near_after = first_letters(after, kMostAfter);
  const std::string lead = (near_before == before ? "  " : "  ...") + on_one_line(near_before);
  excerpt = fmt::format("{}{}{}\n{}^\n", lead, on_one_line(near_after), near_after == after ? "" : "...",
                        std::string(display_width(lead), ' '));
}

Mistake::Mistake(const Mistake& mistake, const std::string& new_message)
    : SqlError(mistake.code(), new_message), excerpt(mistake.excerpt) {}

// SQLite gives no offset for a missing table, and for a name missing inside a view it gives one into the view's text.
std::optional<size_t> place_of(const sql::SqlError& error, std::string_view sql, int offset) {
  const std::string_view message = error.what();
  const bool given = offset >= 0 && std::cmp_less(offset, sql.size());
  if (!message.starts_with("no such ")) return given ? std::optional<size_t>(offset) : std::nullopt;
  return find_name(sql, message.substr(message.find_last_of(" .") + 1), given ? offset : 0);
}

}  // namespace kindb::shell
