#include "shell/repl/repl.h"

#include <fmt/format.h>

#include <fstream>
#include <iostream>

#include "shell/repl/commands.h"
#include "shell/repl/line_editor.h"
#include "shell/repl/pending.h"
#include "shell/session/mistake.h"

namespace kindb::shell {
namespace {

// As std::getline, but stops at what cannot be SQL, before an endless line fills the memory.
bool read_script_line(std::istream& script, std::string& line, size_t pending_bytes) {
  line.clear();
  for (int letter = 0; (letter = script.rdbuf()->sbumpc()) != '\n'; line += static_cast<char>(letter)) {
    if (letter == EOF) return !line.empty();
    if (letter == '\0') throw InputError("this is not plain text (UTF-8); is it UTF-16?");
    if (pending_bytes + line.size() > Pending::kLongestStatement) throw InputError("the statement is longer than 1 GB");
  }
  return true;
}

void run_and_carry_on(Session& session, const std::string& text) {
  const bool was_in_transaction = session.db().in_transaction();
  try {
    run_input(session, text);
    session.show_output();
    Session::take_interrupt();
  } catch (const std::exception& error) {
    // Ctrl-C may surface as a failed write or a lock given up on. The message replaces the ^C that the terminal echoed.
    const bool interrupted = Session::take_interrupt();
    if (interrupted) fmt::print(stderr, "\r");
    interrupted ? tell("interrupted") : tell_failure(error);
    if (was_in_transaction && !session.db().in_transaction())
      tell("the transaction is over; what was not committed is undone");
  }
}

}  // namespace

void run_input(Session& session, std::string_view text) {
  if (text.starts_with('.')) {
    run_dot_command(session, text);
  } else {
    session.print(text);
  }
  session.flush();
}

void run_script(Session& session, const std::string& path) {
  const InputScope script_file(path);
  std::ifstream file;
  if (path != "-") file.open(path);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  std::istream& script = path == "-" ? std::cin : file;
  const std::string name = path == "-" ? "stdin" : path;
  Pending pending;
  size_t first = 0;  // the line where the pending statement begins
  try {
    std::string line;
    for (size_t number = 1;; ++number) {
      if (pending.empty()) first = number;
      if (!read_script_line(script, line, pending.text().size())) break;
      if (pending.add(line)) run_input(session, pending.take());
    }
    if (path == "-" && std::ferror(stdin) != 0) throw std::system_error(errno, std::generic_category());
    run_input(session, pending.take());
  } catch (const Mistake& mistake) {
    throw Mistake(mistake, fmt::format("{}:{}: {}", name, first + mistake.lines_before, mistake.what()));
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{}:{}: {}", name, first, error.what()));
  }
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
