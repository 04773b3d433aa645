// The files of a source, named and paired.
#pragma once

#include "engine/sketch/file_sketches.h"
#include "sql/adapter/relation.h"
#include "sql/connection/connection.h"

namespace kindb::sql {

// A file, or with `paired` the two of a sample.
struct SourceFile {
  Sample sample;  // its paths as the source spelled them
  std::string name;
  std::string path;                  // the first, absolute
  std::optional<std::string> stamp;  // sizes, times of change and how it is read; a pipe has none
  bool may_hold_many;                // sketches, each under its own name
};

// The arguments that say how a source is read.
std::vector<Column> with_source_options(std::vector<Column> columns, Column::Role min_count = Column::kOptional);

[[nodiscard]] int min_count_of(const Call& call);

// Lists the `source` argument of a call. Throws InputError if two genomes would get one name, or a mate is missing.
[[nodiscard]] std::vector<SourceFile> list_files(Connection& connection, const Call& call);

}  // namespace kindb::sql
