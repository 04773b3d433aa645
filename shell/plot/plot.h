#pragma once

#include "shell/verbs/verb.h"

namespace kindb::shell {

[[nodiscard]] Verb plot_verb();

}  // namespace kindb::shell
