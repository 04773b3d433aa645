#include "shell/repl.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <iostream>

#include "shell/commands.h"

namespace kindb::shell {
namespace {

// Gathers lines until they make whole statements.
class Pending {
 public:
  [[nodiscard]] bool empty() const { return text_.empty(); }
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
  fmt::print("kindb {}. Enter SQL ending in a semicolon, or .help\n", KINDB_VERSION);
  Pending pending;
  for (std::string line;;) {
    std::cout << (pending.empty() ? "kindb> " : "   ...> ") << std::flush;
    if (!std::getline(std::cin, line)) {
      std::cout << '\n';
      if (!Session::take_interrupt()) return;
      std::cin.clear();
      std::clearerr(stdin);
      pending.take();
      continue;
    }
    try {
      if (pending.add(line)) run_input(session, pending.take());
    } catch (const std::exception& error) {
      tell(error.what());
    }
    Session::take_interrupt();
  }
}

}  // namespace kindb::shell
