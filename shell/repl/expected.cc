#include "shell/repl/expected.h"

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "shell/repl/commands.h"

namespace kindb::shell {
namespace {

std::vector<Choice> options_among(std::span<const Parameter> parameters) {
  std::vector<Choice> options{{"--help", "Show the help"}};
  for (const Parameter& parameter : parameters) {
    if (parameter.is_positional()) continue;
    const std::string& help = parameter.help;
    options.push_back({flags_of(parameter).front(), help.substr(0, std::min(help.find(". "), help.size() - 1))});
  }
  return options;
}

// Null if the verb takes no more.
const Parameter* positional_at(std::span<const Parameter> parameters, size_t place) {
  for (const Parameter& parameter : parameters) {
    if (parameter.kind == Parameter::kPositionals) return &parameter;
    if (parameter.kind == Parameter::kPositional && place-- == 0) return &parameter;
  }
  return nullptr;
}

}  // namespace

Expected expected_after(const Verb* verb, std::span<const std::string> earlier, std::string_view typed,
                        bool with_catalogue) {
  const std::vector<Parameter> parameters =
      joined({verb != nullptr ? verb->parameters : std::vector<Parameter>(), common_parameters(verb)});
  Expected expected;
  const Parameter* awaiting_value = nullptr;
  size_t positionals = 0;
  for (const std::string& word : earlier) {
    if (awaiting_value != nullptr) {
      awaiting_value = nullptr;
    } else if (word.size() > 1 && word.starts_with('-')) {
      const Parameter* option = find_option(parameters, word);
      if (option != nullptr && option->kind != Parameter::kFlag) awaiting_value = option;
    } else if (positionals++ == 0) {
      expected.catalogue = word;
    }
  }
  const bool awaits_catalogue = with_catalogue && positionals == 0;
  const Parameter* next =
      awaits_catalogue ? nullptr : positional_at(parameters, positionals - (with_catalogue ? 1 : 0));
  if (awaiting_value != nullptr) {
    expected.operand = awaiting_value->operand;
    expected.is_list = awaiting_value->kind == Parameter::kList;
  } else if (typed.starts_with('-') || (verb != nullptr && !awaits_catalogue && next == nullptr)) {
    expected.options = options_among(parameters);
  } else if (awaits_catalogue) {
    expected.operand = Operand::file();
  } else if (next != nullptr) {
    expected.operand = next->operand;
  }
  return expected;
}

std::vector<std::string> names_from(sql::Database db, std::string_view query) {
  std::vector<std::string> names;
  try {
    for (sql::Statement rows = db.prepare(query); rows.step();) names.emplace_back(rows[0].text());
  } catch (const sql::SqlError&) {
    return {};
  }
  return names;
}

std::vector<std::string> values_of(const Operand& operand, sql::Database db) {
  if (operand.table_kind == Operand::kAnyTable) return names_from(db, kUsersTables);
  if (!operand.table_kind.empty())
    return names_from(db, "SELECT name FROM kindb_tables WHERE kind = " + sql::quote_text(operand.table_kind));
  if (!operand.names_stored_rows) return operand.choices;
  // Of genomes, and of the repertoires that `add` has read. Looking through the receptors themselves would be slow.
  std::vector<std::string> names;
  for (const std::string& query : names_from(db,
                                             "SELECT format(iif(kind = 'genomes', 'SELECT name FROM \"%w\"', 'SELECT "
                                             "repertoire FROM \"%w_files\"'), name) FROM kindb_tables"))
    std::ranges::move(names_from(db, query), std::back_inserter(names));
  return names;
}

std::vector<std::string> paths_starting_with(std::string_view typed) {
  const std::string directory(typed.substr(0, typed.rfind('/') + 1));
  const std::string_view start = typed.substr(directory.size());
  std::vector<std::string> found;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(directory.empty() ? "." : directory, unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(start) && (!start.empty() || !name.starts_with('.')) && printable(name) == name)
      found.push_back(directory + name + (entry.is_directory(unreadable) ? "/" : ""));
  }
  return found;
}

}  // namespace kindb::shell
