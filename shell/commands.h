// The shell's dot commands.
#pragma once

#include "shell/session.h"

namespace kindb::shell {

// Thrown by .quit.
struct Quit {};

// `line` begins with its dot.
void run_dot_command(Session& session, std::string_view line);

}  // namespace kindb::shell
