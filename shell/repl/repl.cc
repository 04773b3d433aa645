#include "shell/repl/repl.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include "shell/repl/commands.h"
#include "shell/repl/line_editor.h"
#include "shell/session/mistake.h"

namespace kindb::shell {
namespace {

// Gathers lines until they make whole statements.
class Pending {
 public:
  [[nodiscard]] bool empty() const { return text_.empty(); }
  [[nodiscard]] const std::string& text() const { return text_; }
  std::string take() { return std::exchange(text_, {}); }

  // Returns whether there is now something to run.
  bool add(std::string_view line) {
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    const std::string_view content = line.substr(std::min(line.size(), line.find_first_not_of(" \t\r")));
    if (empty() && (content.empty() || content.starts_with("--"))) return false;
    const bool command = empty() && content.starts_with('.');
    text_.append(command ? content : line) += '\n';
    return command || (line.find(';') != std::string_view::npos && sqlite3_complete(text_.c_str()) != 0);
  }

 private:
  std::string text_;
};

void run_and_carry_on(Session& session, const std::string& text) {
  const bool was_in_transaction = session.db().in_transaction();
  try {
    run_input(session, text);
    Session::take_interrupt();
  } catch (const std::exception& error) {
    // Ctrl-C may surface as a failed write or a lock given up on. The message replaces the ^C that the terminal echoed.
    const bool interrupted = Session::take_interrupt();
    if (interrupted) fmt::print(stderr, "\r");
    interrupted ? tell("interrupted") : tell_failure(error);
    std::clearerr(session.out());
    if (was_in_transaction && !session.db().in_transaction())
      tell("the transaction is over; what was not committed is undone");
  }
}

}  // namespace

void run_input(Session& session, std::string_view text) {
  if (text.starts_with('.')) return run_dot_command(session, text);
  session.print(text);
}

void run_script(Session& session, std::istream& script, const std::string& name) {
  Pending pending;
  size_t number = 0, first = 0;
  const auto run = [&] {
    try {
      run_input(session, pending.take());
    } catch (const Mistake& mistake) {
      throw Mistake(mistake, fmt::format("{}:{}: {}", name, first + mistake.lines_before, mistake.what()));
    } catch (const std::exception& error) {
      throw InputError(fmt::format("{}:{}: {}", name, first, error.what()));
    }
  };
  for (std::string line; std::getline(script, line);) {
    ++number;
    if (pending.empty()) first = number;
    if (pending.add(line)) run();
  }
  if (script.bad()) throw std::system_error(errno, std::generic_category(), name);
  run();
}

void run_prompt(Session& session) {
  Pending pending;
  LineEditor editor([&](std::string& before, std::string_view after) {
    return complete(session, before.insert(0, pending.text()), after);
  });
  fmt::print(editor.screen(), "kindb {}. Enter SQL ending in a semicolon, or .help\n", KINDB_VERSION);
  for (;;) {
    try {
      const std::optional<std::string> line = editor.read(pending.empty() ? "kindb> " : "   ...> ");
      if (!line) break;
      if (!pending.add(*line)) continue;
    } catch (const Cancelled&) {
      pending.take();
      continue;
    }
    std::string text = pending.take();
    text.pop_back();
    editor.remember(text);
    run_and_carry_on(session, text);
  }
  if (!pending.empty()) tell("the last statement had no semicolon, and was not run");
}

}  // namespace kindb::shell
