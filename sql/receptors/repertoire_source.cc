#include "sql/receptors/repertoire_source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/core/words.h"
#include "engine/io/read_ahead.h"
#include "engine/io/sources.h"
#include "engine/receptors/repertoire_batches.h"

namespace kindb::sql {

std::vector<Column> RepertoireSource::with_options(std::vector<Column> columns) {
  columns.insert(columns.end(), {{"columns", "TEXT", Column::kOptional},
                                 {"encoding", "TEXT", Column::kOptional},
                                 {"keep_going", "INTEGER", Column::kOptional}});
  return columns;
}

RepertoireSource::RepertoireSource(Connection& connection, std::vector<Sample> files, RepertoireOptions options)
    : connection_(connection), runtime_(connection.runtime()), files_(std::move(files)), options_(std::move(options)) {}

RepertoireSource::RepertoireSource(Connection& connection, const Call& call, std::string_view argument)
    : connection_(connection), runtime_(connection.runtime()) {
  SourceRequest request = source_options([&](std::string_view name) { return OwnedValue(call[name]); });
  request.kind = SourceKind::kTables;
  for (const Value& source : call.list(argument)) request.sources.emplace_back(source.text());
  options_ = {ChosenColumns::parse(request.columns), std::string(call["encoding"].text()), request.keep_going};
  // The other source is often a reference table, with columns of its own.
  options_.columns.required = argument != "other";
  files_ = list_files(connection, request);
}

bool RepertoireSource::try_file(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const SideFile&) {
    side_files_.push_back(path());
  } catch (const InputError& error) {
    if (!options_.keep_going) throw;
    connection_.skip(error.what());
  }
  return false;
}

// A pipe cannot be read twice to see whether a guessed column divides it, so there the column always counts.
void RepertoireSource::begin_naming(const RepertoireLayout& layout, bool has_several_names) {
  takes_files_name_ = layout.repertoire_is_guessed && !has_several_names && files_[next_file_ - 1].stamp;
  guessed_column_ = layout.repertoire_is_guessed && !takes_files_name_ ? layout.names[*layout.repertoire] : "";
  name_.clear();
}

const std::string& RepertoireSource::repertoire_name(std::string_view given) {
  const bool of_file = given.empty() || takes_files_name_;
  const std::string_view name = of_file ? files_[next_file_ - 1].name : given;
  if (name == name_) return name_;
  name_ = name;
  // Files may share a repertoire only if their rows say so plainly.
  if (!of_file && guessed_column_.empty()) return name_;
  const std::string& owner = paths_by_name_.try_emplace(name_, path()).first->second;
  if (owner == path()) return name_;
  require_not_guessed(name_, owner);
  throw InputError(name_clash(name_, owner, path()));
}

void RepertoireSource::require_not_guessed(const std::string& name, std::string_view other_path) const {
  if (guessed_column_.empty() || name == files_[next_file_ - 1].name) return;
  throw InputError(
      fmt::format("{0} and {1} both have the {2} '{3}'; --column 'repertoire={2}' pools them, and --column "
                  "repertoire= makes each file one repertoire",
                  other_path, path(), guessed_column_, name));
}

void RepertoireSource::add_all_to(ReceptorSet& set, int set_index, BatchMemory& memory) {
  options_.with_alleles = set.pairing().needs_alleles();
  options_.block_bytes = memory.block_bytes(runtime_->settings().threads);
  std::vector<RepertoireBatches> results = run_polled(*runtime_, connection_.poll(), [&](const std::stop_token& stop) {
    return read_repertoires(files_, options_, *runtime_, memory, stop);
  });
  int64_t next_id = 1;
  for (RepertoireBatches& file : results) {
    connection_.poll()();
    ++next_file_;
    if (file.error && !try_file([&] { std::rethrow_exception(file.error); })) continue;
    begin_naming(file.head->layout, std::ranges::any_of(file.batches, [&](const ReceptorBatch& batch) {
                   return batch.repertoires.size() > 1 || batch.repertoires != file.batches[0].repertoires;
                 }));
    for (ReceptorBatch& batch : std::exchange(file.batches, {})) {
      for (std::string& repertoire : batch.repertoires) repertoire = repertoire_name(repertoire);
      const int64_t first_id = std::exchange(next_id, next_id + batch.rows);
      set.add(std::move(batch), first_id, set_index);
    }
    for (std::string& warning : file.warnings) connection_.warn(std::move(warning));
  }
  report_side_files();
}

// Rows that were given cannot be taken back, so what depends on later rows is learnt from a first reading.
void RepertoireSource::open_file() {
  const Sample& file = files_[next_file_ - 1];
  const Poll poll = stop_ ? Poll([stop = *stop_] { throw_if_stopped(stop); }) : connection_.poll();
  const auto open = [&] {
    reader_.emplace(read_ahead(path(), runtime_->read_options({}), 4 << 20, poll), file, options_);
  };
  open();
  bool has_several_names = false;
  if (file.stamp && (options_.keep_going || reader_->head()->layout.repertoire_is_guessed)) {
    const Receptor* row = reader_->next();
    const std::string first(row != nullptr ? row->repertoire : "");
    for (; row != nullptr && (options_.keep_going || !has_several_names); row = reader_->next())
      has_several_names = has_several_names || row->repertoire != first;
    open();
  }
  begin_naming(reader_->head()->layout, has_several_names);
}

const Receptor* RepertoireSource::next() {
  const Receptor* row = nullptr;
  while (!reader_ || (row = reader_->next()) == nullptr) {
    if (reader_) std::ranges::move(reader_->warnings(), std::back_inserter(warnings_));
    if (!stop_) give_warnings();
    reader_.reset();
    if (next_file_ == files_.size()) return nullptr;
    ++next_file_;
    if (!try_file([&] { open_file(); })) reader_.reset();
  }
  receptor_ = *row;
  receptor_.repertoire = repertoire_name(row->repertoire);
  return &receptor_;
}

// Where a guessed column divides a file into samples and nothing names their donors, the file is one donor's, as it is
// for Change-O.
ReceptorDetails RepertoireSource::details() {
  ReceptorDetails details = reader_->details();
  if (!reader_->head()->layout.donor && !guessed_column_.empty()) details.donor = files_[next_file_ - 1].name;
  if (details.donor == receptor_.repertoire) details.donor = {};
  return details;
}

void RepertoireSource::leave_connection(std::stop_token stop) { stop_ = std::move(stop); }

void RepertoireSource::give_warnings() {
  for (std::string& warning : std::exchange(warnings_, {})) connection_.warn(std::move(warning));
}

void RepertoireSource::report_side_files() const {
  if (!side_files_.empty()) connection_.warn(side_files_warning(side_files_, files_.size()));
}

std::string side_files_warning(std::span<const std::string> side_files, size_t files) {
  const std::string names = some_of(side_files, /*most_shown=*/5);
  if (side_files.size() == files)
    throw InputError(fmt::format("no file has CDR3s ({}); --column cdr3=NAME names their column", names));
  return fmt::format("passed over {} without CDR3s: {}", counted(side_files.size(), "file"), names);
}

}  // namespace kindb::sql
