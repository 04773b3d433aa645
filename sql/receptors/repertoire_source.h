#pragma once

#include "engine/receptors/receptor_set.h"
#include "engine/receptors/repertoire_reader.h"
#include "sql/connection/connection.h"
#include "sql/sources/source_names.h"

namespace kindb::sql {

// The receptors of a source's files, in order, each with its repertoire's name. Warnings go to the connection.
class RepertoireSource {
 public:
  RepertoireSource(Connection& connection, std::span<const OwnedValue> sources, Value name_from);

  // In place of next(): reads them all, on every core. Their ids count from 1.
  void add_all_to(ReceptorSet& set, int side, BatchMemory& memory);

  // Null at the end. Valid until the next call, as are the reader's row and the path.
  const Receptor* next();
  [[nodiscard]] const RepertoireReader& reader() const { return *reader_; }
  [[nodiscard]] const std::string& path() const { return files_[next_file_ - 1]; }

 private:
  // For the rows of a file that name no repertoire.
  [[nodiscard]] std::string claim_name(const std::string& path);

  Connection& connection_;
  std::shared_ptr<Runtime> runtime_;
  NameFrom name_rule_;
  std::vector<std::string> files_;
  size_t next_file_ = 0;
  std::optional<RepertoireReader> reader_;
  std::string file_name_;  // empty until a row needs it
  std::map<std::string, std::string> paths_by_name_;
  Receptor receptor_;
};

}  // namespace kindb::sql
