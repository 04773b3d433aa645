// `--with TABLE`: a sheet's columns beside the genomes that a verb lists.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shell/verbs/verb.h"

namespace kindb::shell {

// A verb's query, in parts.
struct GenomeListing {
  std::string columns;
  std::string function;
  std::string conditions;
  std::string order;
  std::vector<std::string_view> genome_columns;  // those that hold the names of stored genomes
};

// Returns the listing's SELECT. If --with was given, the sheet's columns follow for each of `genome_columns`. The
// sheet names genomes in its `name` column, or else in its first. Throws InputError if there is no such table.
[[nodiscard]] std::string select_with_metadata(Session& session, const Given& given, const GenomeListing& listing);

}  // namespace kindb::shell
