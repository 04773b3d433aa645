// The files of a source, named and paired.
#pragma once

#include "engine/sketch/blacklist.h"
#include "sql/adapter/relation.h"
#include "sql/connection/connection.h"
#include "sql/sources/source_names.h"

namespace kindb::sql {

// Which files to read, and how.
struct SourceRequest {
  std::vector<std::string> sources;
  SourceKind kind = SourceKind::kGenomes;
  NameFrom name_from = NameFrom::kFile;
  bool per_record = false;
  bool paired = false;
  int min_count = Recipe::kByCoverage;
  bool keep_going = false;   // a source that cannot be listed goes to Connection::skip
  std::string columns = {};  // that the user chose in repertoire tables
};

// Adds the arguments that say how a source is read.
std::vector<Column> with_source_options(std::vector<Column> columns, Column::Role min_count = Column::kOptional);

// Reads those arguments, as `option` gives them by name. Throws InputError for a bad one.
[[nodiscard]] SourceRequest source_options(const std::function<OwnedValue(std::string_view name)>& option);
// The same for a call, with its `source`.
[[nodiscard]] SourceRequest source_request(const Call& call);

// A sample's stamp also says how it is read. Throws InputError if two genomes would get one name.
[[nodiscard]] std::vector<Sample> list_files(Connection& connection, const SourceRequest& request);

}  // namespace kindb::sql
