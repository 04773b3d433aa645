// What the verbs that look reads up in filters share.
#pragma once

#include "shell/verbs/verb.h"

namespace kindb::shell {

// `parameters`, and then the reads and the options for matching them.
[[nodiscard]] std::vector<Parameter> with_read_parameters(std::vector<Parameter> parameters);

// Those as conditions for a filter's table function.
[[nodiscard]] std::string screen_arguments(const Given& given, std::string_view tables);

}  // namespace kindb::shell
