#include "shell/repl/commands.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "engine/core/words.h"
#include "shell/repl/command_line.h"
#include "shell/repl/repl.h"
#include "sql/connection/arguments.h"

namespace kindb::shell {
namespace {

using namespace std::string_view_literals;
using Words = std::vector<std::string>;

struct Command {
  std::string_view name;
  std::string_view arguments;
  std::string_view summary;
  size_t fewest_words;
  size_t most_words;
  void (*run)(Session&, const Words&);
};

std::string pattern(const Words& words) { return sql::quote_text(words.empty() ? "%" : words[0]); }

void print_lines(Session& session, const std::string& sql) {
  for (const std::string& line : session.texts(sql)) session.write(line + '\n');
}

void print_schema(Session& session, const Words& words) {
  print_lines(session, fmt::format("SELECT sql || ';' FROM sqlite_master WHERE sql NOT NULL AND tbl_name LIKE {} AND "
                                   "tbl_name IN ({})",
                                   pattern(words), kUsersTables));
}

void read_script(Session& session, const Words& words) {
  const auto nesting = session.registry().connection->enter();
  run_script(session, words[0]);
}

void help(Session& session, const Words& words);

constexpr std::array kCommands{
    Command{"help", "[NAME]", "List commands and functions, or show how to use one", 0, 1, help},
    Command{"mode", "MODE", "Print as table, tsv, csv or json", 1, 1,
            [](Session& session, const Words& words) { session.set_mode(words[0]); }},
    Command{"output", "[FILE]", "Send results to a file, or back to the screen", 0, 1,
            [](Session& session, const Words& words) {
              session.send_output_to(words.empty() || words[0] == "stdout" ? "" : words[0]);
            }},
    Command{"read", "FILE", "Run the statements in a file", 1, 1, read_script},
    Command{"schema", "[PATTERN]", "Show how tables were created", 0, 1, print_schema},
    Command{"tables", "[PATTERN]", "List tables and views", 0, 1,
            [](Session& session, const Words& words) {
              print_lines(session, fmt::format("{} AND name LIKE {} ORDER BY 1", kUsersTables, pattern(words)));
            }},
    Command{"timer", "on|off", "Show each statement's time", 1, 1,
            [](Session& session, const Words& words) {
              session.timer = sql::choose(".timer", words[0], std::array{"off"sv, "on"sv}) == 1;
            }},
    Command{"quit", "", "Leave; so do .exit and Ctrl-D", 0, 0, [](Session&, const Words&) { throw Quit(); }},
};

std::string describe_columns(const sql::Relation& relation) {
  std::vector<std::string_view> required, optional, columns;
  for (const sql::Column& column : relation.columns)
    (column.is_optional() ? optional : column.is_argument() ? required : columns).push_back(column.name);
  const auto line = [](std::string_view title, const std::vector<std::string_view>& names) {
    return names.empty() ? "" : fmt::format("  {:18}{}\n", title, fmt::join(names, ", "));
  };
  return line("arguments", required) + line("options", optional) + line("columns", columns);
}

void help(Session& session, const Words& words) {
  std::string_view wanted = words.empty() ? ""sv : words[0];
  if (wanted.starts_with('.')) wanted.remove_prefix(1);
  if (const Verb* verb = find_verb(wanted)) return session.write(parse_verb(*verb, {"--help"}).help);
  std::string text;
  const auto add = [&](std::string_view name, const std::string& usage, std::string_view about) {
    if (name.find(wanted) != std::string_view::npos) text += fmt::format("{:19} {}\n", usage, about);
  };
  for (const Command& command : kCommands)
    add(command.name, fmt::format(".{} {}", command.name, command.arguments), command.summary);
  for (const Verb& verb : all_verbs()) add(verb.name, fmt::format(".{} ...", verb.name), verb.summary);
  for (const auto& relation : session.registry().relations) {
    add(relation.name, std::string(relation.name), fmt::format("{};", relation.example));
    if (relation.name == wanted) text += describe_columns(relation);
  }
  for (const auto& function : session.registry().functions)
    add(function.name, std::string(function.name), fmt::format("{};", function.example));
  if (text.empty()) throw InputError(fmt::format("no command or function is called {}", wanted));
  session.write(text);
}

// A verb's flags last for that verb.
void run_dot_verb(Session& session, const Verb& verb, Words words) {
  const CommandLine line = parse_verb(verb, std::move(words));
  if (!line.help.empty()) return session.write(line.help);
  const auto restore = session.remember_options();
  session.apply(line.options);
  run_verb(session, line);
}

}  // namespace

std::vector<std::string> command_names() {
  std::vector<std::string> names{"exit"};
  for (const Command& command : kCommands) names.emplace_back(command.name);
  for (const Verb& verb : all_verbs()) names.push_back(verb.name);
  return names;
}

void run_verb(Session& session, const CommandLine& line) {
  const InputScope inputs;
  static_cast<void>(session.take_files_skipped());
  session.printing_to(line.options.out, [&] { line.verb->run(session, line.given); });
  if (const size_t bad = session.take_files_skipped(); bad != 0)
    throw InputError(
        fmt::format("{} could not be {}", counted(bad, "file"), line.verb->name == "add" ? "added" : "read"));
}

void run_dot_command(Session& session, std::string_view line) {
  Words words = split_words(line.substr(1));
  const std::string name = words.empty() ? "" : words[0] == "exit" ? "quit" : words[0];
  if (!words.empty()) words.erase(words.begin());
  if (const Verb* verb = find_verb(name)) return run_dot_verb(session, *verb, std::move(words));
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end()) throw InputError(fmt::format("unknown command .{}; see .help", name));
  if (words.size() < command->fewest_words || words.size() > command->most_words) {
    throw InputError(fmt::format("usage: .{} {}", command->name, command->arguments));
  }
  command->run(session, words);
}

}  // namespace kindb::shell
