// kindb info | check | compact | backup
#include <fmt/format.h>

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
       .summary = "Summarise a catalogue and its store",
       .example = "kindb info refs.kindb",
       .parameters = {},
       .run = [](Session& session, const Given&) { session.print("SELECT object, property, value FROM kindb_info"); }},
      {.name = "check",
       .summary = "Verify every stored byte, and name what is damaged",
       .example = "kindb check refs.kindb",
       .parameters = {},
       .run = check},
      {.name = "compact",
       .summary = "Free dead space for reuse, or write a shrunken copy",
       .example = "kindb compact refs.kindb --into small.kindb",
       .parameters = {{"into", Parameter::kOption, "Write a new catalogue and store instead"}},
       .run = compact},
      {.name = "backup",
       .summary = "Copy a catalogue and its store consistently, while others use them",
       .example = "kindb backup refs.kindb copy.kindb",
       .parameters = {{"copy", Parameter::kPositional, "The new catalogue"}},
       .run = [](Session& session, const Given& given) { write_copy(session, "kindb_backup", given.text("copy")); }}};
}

}  // namespace kindb::shell
