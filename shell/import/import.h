#pragma once

#include "shell/verbs/verb.h"

namespace kindb::shell {

[[nodiscard]] Verb import_verb();

}  // namespace kindb::shell
