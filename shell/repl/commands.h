// The shell's dot commands.
#pragma once

#include "shell/repl/command_line.h"

namespace kindb::shell {

// kindb's own tables are left out, as sqlite3 leaves out its own.
inline constexpr std::string_view kUsersTables =
    "SELECT name FROM pragma_table_list WHERE type != 'shadow' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB "
    "'kindb_*'";

// With the verbs, and without their dots.
[[nodiscard]] std::vector<std::string> command_names();

// The line's options must have been applied. Files that --keep-going left out are an error, once the output is whole.
void run_verb(Session& session, const CommandLine& line);

// `line` begins with its dot.
void run_dot_command(Session& session, std::string_view line);

}  // namespace kindb::shell
