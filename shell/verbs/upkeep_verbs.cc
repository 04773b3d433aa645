// kindb info | check | compact | backup
#include <fmt/format.h>

#include "engine/core/words.h"
#include "shell/verbs/verb.h"

namespace kindb::shell {
namespace {

void check(Session& session, const Given& /*given*/) {
  const size_t problems = session.print("SELECT object, name, problem FROM kindb_check");
  if (problems != 0) throw InputError("the check found " + counted(problems, "problem"));
  tell("no damage found");
}

void write_copy(Session& session, std::string_view function, const std::string& path) {
  const double bytes = session.value(fmt::format("SELECT {}({})", function, sql::quote_text(path))).real();
  tell(bytes == 0 ? "wrote " + path : fmt::format("wrote {0} and {0}-store ({1:.1f} MB)", path, bytes / 1e6));
}

void compact(Session& session, const Given& given) {
  if (given.has("into")) return write_copy(session, "kindb_compact", given.text("into"));
  tell(fmt::format("freed {:.1f} MB for reuse", session.value("SELECT kindb_compact()").real() / 1e6));
}

}  // namespace

std::vector<Verb> upkeep_verbs() {
  return {
      {.name = "info",
       .summary = "Show a database's size and tables",
       .description = "This gives each table's options and number of rows, and the space that deleted rows still take.",
       .examples = {"kindb info refs.kindb"},
       .parameters = {},
       .run = [](Session& session, const Given&) { session.print("SELECT object, property, value FROM kindb_info"); }},
      {.name = "check",
       .summary = "Check a database for damage",
       .description = "Both of its files are read in full. Any damage is listed, by genome where possible, and the "
                      "exit status is then 1.",
       .examples = {"kindb check refs.kindb"},
       .parameters = {},
       .run = check},
      {.name = "compact",
       .summary = "Reclaim the space of deleted rows",
       .description = "New rows can then use that space. The files do not shrink, unless you write a copy with --into.",
       .examples = {"kindb compact refs.kindb --into small.kindb"},
       .parameters = {{"into", Parameter::kOption, Operand::file("COPY"),
                       "Write a smaller copy of the database under this new name."}},
       .run = compact},
      {.name = "backup",
       .summary = "Copy a database safely, even while it is in use",
       .description = "Both of its files are copied as they were at one moment. An existing file is never overwritten.",
       .examples = {"kindb backup refs.kindb copy.kindb"},
       .parameters = {{"copy", Parameter::kPositional, Operand::file("COPY"), "This is the name of the new database."}},
       .run = [](Session& session, const Given& given) { write_copy(session, "kindb_backup", given.text("copy")); }}};
}

}  // namespace kindb::shell
