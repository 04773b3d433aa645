#include "shell/repl/pending.h"

#include <sqlite3.h>

#include <algorithm>
#include <utility>

#include "sql/adapter/value.h"

namespace kindb::shell {

std::string Pending::take() { return std::exchange(*this, {}).text_; }

// sqlite3_complete reads the text from its start, so it is asked only where a statement can end. Asking at each
// semicolon would take quadratic time over a quote or a trigger that never closes.
bool Pending::add(std::string_view line) {
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  const std::string_view content = line.substr(std::min(line.size(), line.find_first_not_of(" \t\r")));
  if (empty() && (content.empty() || content.starts_with("--"))) return false;
  const bool command = empty() && content.starts_with('.');
  text_.append(command ? content : line) += '\n';
  if (command) return true;
  follow_quotes(line);
  if (in_trigger_ && sql::lower_case(line).find("end") != std::string::npos) trigger_may_end_ = true;
  if (!after_semicolon_ || !closer_.empty() || (in_trigger_ && !std::exchange(trigger_may_end_, false))) return false;
  in_trigger_ = sqlite3_complete(text_.c_str()) == 0;
  return !in_trigger_;
}

void Pending::follow_quotes(std::string_view line) {
  constexpr std::string_view kOpeners = "'\"`[", kClosers = "'\"`]";
  while (!line.empty()) {
    size_t passed = 1;
    if (!closer_.empty()) {
      const size_t end = line.find(closer_);
      if (end == std::string_view::npos) return;
      passed = end + std::exchange(closer_, {}).size();
    } else if (line.starts_with("--")) {
      passed = std::min(line.find('\n'), line.size());
    } else if (line.starts_with("/*")) {
      closer_ = "*/";
      passed = 2;
    } else if (static_cast<unsigned char>(line[0]) > ' ') {
      after_semicolon_ = line[0] == ';';
      if (const size_t quote = kOpeners.find(line[0]); quote != std::string_view::npos)
        closer_ = kClosers.substr(quote, 1);
    }
    line.remove_prefix(passed);
  }
}

}  // namespace kindb::shell
