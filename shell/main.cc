#include <unistd.h>

#include <clocale>
#include <csignal>
#include <iostream>

#include "shell/command_line.h"
#include "shell/commands.h"
#include "shell/repl.h"

namespace kindb::shell {
namespace {

void run(const CommandLine& line) {
  Session session(line.catalogue, line.verb == nullptr || line.verb->creates_catalogue || line.catalogue == ":memory:");
  session.apply(line.options);
  if (line.verb != nullptr) return line.verb->run(session, line.given);
  for (const std::string& text : line.statements) run_input(session, text);
  if (!line.statements.empty()) return;
  isatty(STDIN_FILENO) != 0 ? run_prompt(session) : run_script(session, std::cin, "stdin");
}

}  // namespace
}  // namespace kindb::shell

int main(int argc, char** argv) {
  using namespace kindb::shell;
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // a file size limit is then an error like a full disk
  try {
    if (const auto line = parse_program_arguments({argv + 1, argv + argc})) run(*line);
  } catch (const Quit&) {
    return 0;
  } catch (const std::exception& error) {
    tell(error.what());
    return Session::take_interrupt() ? 128 + SIGINT : 1;
  }
  return 0;
}
