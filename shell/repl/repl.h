// Turning lines of input into statements and commands.
#pragma once

#include "shell/session/session.h"

namespace kindb::shell {

// SQL, or one dot command.
void run_input(Session& session, std::string_view text);

// `path` may be "-" for standard input. Stops at the first failure, which it throws with its line.
void run_script(Session& session, const std::string& path);

// Reads from the terminal until .quit or the end of input. A failure is reported, and the session goes on.
void run_prompt(Session& session);

}  // namespace kindb::shell
