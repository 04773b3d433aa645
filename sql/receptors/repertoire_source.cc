#include "sql/receptors/repertoire_source.h"

#include <utility>

#include "engine/io/read_ahead.h"
#include "engine/receptors/repertoire_batches.h"

namespace kindb::sql {

RepertoireSource::RepertoireSource(Connection& connection, std::span<const OwnedValue> sources, Value name_from)
    : connection_(connection), runtime_(connection.runtime()), name_rule_(name_rule_of(name_from)) {
  std::set<std::string> seen;
  for (const Value& source : sources) {
    for (std::string& path : list_source(std::string(source.text()), connection.poll(), SourceKind::kTables)) {
      if (seen.insert(absolute_path(path)).second) files_.push_back(std::move(path));
    }
  }
}

std::string RepertoireSource::claim_name(const std::string& path) {
  std::string name = name_by(name_rule_, path, name_from_file(path, SourceKind::kTables));
  const auto [first, is_new] = paths_by_name_.emplace(name, path);
  if (!is_new && first->second != path) throw InputError(name_clash(name, first->second, path));
  return name;
}

void RepertoireSource::add_all_to(ReceptorSet& set, int side, BatchMemory& memory) {
  std::vector<RepertoireBatches> read = run_polled(*runtime_, connection_.poll(), [&](const std::stop_token& stop) {
    return read_repertoires(files_, *runtime_, memory, stop, memory.block_bytes(runtime_->settings().threads));
  });
  int64_t next_id = 1;
  for (size_t file = 0; file < read.size(); ++file) {
    connection_.poll()();
    if (read[file].error) std::rethrow_exception(read[file].error);
    std::string name;
    for (ReceptorBatch& batch : std::exchange(read[file].batches, {})) {
      for (std::string& repertoire : batch.repertoires) {
        if (repertoire.empty()) repertoire = name.empty() ? name = claim_name(files_[file]) : name;
      }
      const int64_t first_id = std::exchange(next_id, next_id + batch.rows);
      set.add(std::move(batch), first_id, side);
    }
    for (std::string& warning : read[file].warnings) connection_.warn(std::move(warning));
  }
}

const Receptor* RepertoireSource::next() {
  const Receptor* row = nullptr;
  while (!reader_ || (row = reader_->next()) == nullptr) {
    for (std::string& warning : reader_ ? reader_->warnings() : std::vector<std::string>())
      connection_.warn(std::move(warning));
    reader_.reset();
    if (next_file_ == files_.size()) return nullptr;
    ++next_file_;
    reader_.emplace(read_ahead(path(), runtime_->read_options({}), 4 << 20, connection_.poll()), path());
    file_name_.clear();
  }
  if (!row->repertoire.empty()) return row;
  if (file_name_.empty()) file_name_ = claim_name(path());
  receptor_ = *row;
  receptor_.repertoire = file_name_;
  return &receptor_;
}

}  // namespace kindb::sql
