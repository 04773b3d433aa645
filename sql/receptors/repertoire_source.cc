#include "sql/receptors/repertoire_source.h"

#include "engine/io/read_ahead.h"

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
  if (file_name_.empty()) {
    file_name_ = name_by(name_rule_, path(), name_from_file(path(), SourceKind::kTables));
    const auto [first, is_new] = paths_by_name_.emplace(file_name_, path());
    if (!is_new && first->second != path()) throw InputError(name_clash(file_name_, first->second, path()));
  }
  receptor_ = *row;
  receptor_.repertoire = file_name_;
  return &receptor_;
}

}  // namespace kindb::sql
