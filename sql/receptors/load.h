// Whole files into a receptors table, as INSERT ... SELECT * FROM repertoire_files would put them, but with statements
// for each group of rows instead of each row.
#pragma once

#include "sql/receptors/repertoire_source.h"

namespace kindb::sql {

struct ReceptorLoad {
  static constexpr auto kPointerTag = "kindb_receptor_load";
  struct Ids {
    int64_t first, last;
  };

  // A failure leaves the earlier rows in, so the caller must have a transaction or a savepoint to roll back.
  void run(Database db, const std::string& quoted_table);

  RepertoireSource& source;
  int64_t rows = 0;
  std::map<std::string, Ids, std::less<>> ids_by_repertoire = {};
};

}  // namespace kindb::sql
