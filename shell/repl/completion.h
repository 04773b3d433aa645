// What Tab offers at the prompt.
#pragma once

#include "shell/session/session.h"

namespace kindb::shell {

struct Completion {
  std::string_view typed;            // the end of the text before the cursor
  std::vector<std::string> choices;  // each could replace it; sorted
};

// `before` and `after` are the statement or dot command on either side of the cursor.
[[nodiscard]] Completion complete(Session& session, std::string_view before, std::string_view after);

}  // namespace kindb::shell
