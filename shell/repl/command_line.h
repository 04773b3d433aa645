// Parsing words into a verb's arguments; the only user of CLI11.
#pragma once

#include "shell/verbs/verb.h"

namespace kindb::shell {

struct CommandLine {
  const Verb* verb = nullptr;  // null for the SQL shell
  std::string catalogue;
  Given given;
  std::vector<std::string> statements;
  SessionOptions options;
  std::string help;  // to print instead, if the words asked for help or the version
};

// Sorted by name.
[[nodiscard]] const std::vector<Verb>& all_verbs();
[[nodiscard]] const Verb* find_verb(std::string_view name);

// Throws InputError if the words are wrong.
[[nodiscard]] CommandLine parse_program_arguments(std::vector<std::string> words);

// The same for the words after a verb. After `.VERB` in the shell they name no catalogue, since one is open.
[[nodiscard]] CommandLine parse_verb(const Verb& verb, std::vector<std::string> words, bool with_catalogue = false);

// Splits at spaces, but not within quotes.
[[nodiscard]] std::vector<std::string> split_words(std::string_view line);

}  // namespace kindb::shell
