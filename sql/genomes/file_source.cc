#include "sql/genomes/file_source.h"

#include <fmt/core.h>

#include "engine/sketch/sketch_file.h"
#include "sql/connection/arguments.h"
#include "sql/sources/stored_files.h"

namespace kindb::sql {

std::string coverage_notice(std::string_view name, int min_count) {
  return fmt::format("{} is a read set; min_count = {} was chosen for its coverage", name, min_count);
}

std::optional<std::string_view> sketch_format_of(const Sample& file, bool alone) {
  if (!file.stamp || (!alone && is_sequence_file(file.path))) return std::nullopt;
  try {
    return sketch_file_format(PrefixedStream::peek(open_bytes(file.path))->head());
  } catch (const InputError&) {
    return std::nullopt;  // sketching it will say what is wrong
  }
}

SketchedSource::SketchedSource(Connection& connection, const Call& call, Value table)
    : connection_(connection),
      runtime_(connection.runtime()),
      request_(source_request(call)),
      gives_changed_(flag_of("changed", call["changed"])) {
  Recipe recipe = recipe_of(connection, table);
  recipe.min_count = request_.min_count;
  const auto* listed = static_cast<const std::vector<Sample>*>(call.pointer);
  files_ = listed != nullptr ? *listed : list_files(connection, request_);
  if (flag_of("skip_known", call["skip_known"])) {
    if (table.is_null()) throw InputError("skip_known needs the table, as in sketch_files(source, 'refs')");
    const StoredFiles stored(connection.db(), known_.emplace(connection, table.text())->rows_table(), files_);
    std::erase_if(files_, [&](const Sample& file) { return stored.state_of(file) == FileState::kKnown; });
  }
  sketches_.emplace(*runtime_, files_, std::move(recipe), request_.per_record);
}

std::optional<SketchedSource::Item> SketchedSource::next() {
  for (;;) {
    try {
      std::optional<Item> item = next_unchecked();
      if (item && known_ && is_stored(*item)) continue;
      if (item && known_) store_rows_if_due();
      last_given_ = sketches_->sample();
      return item;
    } catch (const InputError& error) {
      // Part of a file must not pass for the whole.
      if (!request_.keep_going || last_given_ == sketches_->sample() || sketches_->within_sample()) throw;
      connection_.skip(error.what());
    }
  }
}

std::optional<SketchedSource::Item> SketchedSource::next_unchecked() {
  std::optional<Sketched> sketched = sketches_->next(connection_.poll());
  if (!sketched) return std::nullopt;
  const Sample& file = files_[sketches_->sample()];
  std::string name = sketched->name.value_or(file.name);
  // Other tools allow one name twice, and their files cannot be mended by hand.
  if (sketched->name && !request_.per_record) {
    if (last_file_ != &file) imported_names_.clear();
    if (const int times = ++imported_names_[name]; times > 1) {
      connection_.warn(fmt::format("{0} names {1} again; that one is called {1}#{2}", file.paths[0], name, times));
      name += fmt::format("#{}", times);
    }
  }
  last_file_ = &file;
  if (sketched->min_count) connection_.warn(coverage_notice(name, *sketched->min_count));
  return Item{&file, std::move(name), std::move(*sketched)};
}

// Rows are indexed and stored when their transaction commits, and by then nothing is left to sketch. Where that wait
// would be felt, as beside a GPU, most are stored earlier, while the last files are sketched ahead. Those are few
// enough that the next write does not merge the two segments.
void SketchedSource::store_rows_if_due() {
  constexpr size_t kFewestFiles = 8192;
  constexpr double kBytesThatHideIt = 5e8;
  constexpr std::chrono::microseconds kSlowFile{500};  // storing a row takes about 30
  const size_t given = sketches_->sample();
  if (files_.size() < kFewestFiles || files_.size() >= kMaxBlockRows || given != files_.size() - files_.size() / 6 ||
      last_given_ == given)
    return;
  double bytes_left = 0;
  for (const Sample& file : std::span(files_).subspan(given)) bytes_left += static_cast<double>(file.bytes);
  if (bytes_left < kBytesThatHideIt || std::chrono::steady_clock::now() - started_ >= kSlowFile * given) return;
  (*known_)->log().store_draft();
}

// A file that was moved or touched is still known if it gives the same sketch.
bool SketchedSource::is_stored(const Item& item) {
  GenomeTable& table = **known_;
  const std::optional<int64_t> id = table.id_of(item.name);
  if (!id) return false;
  if (table.sketch_of(*id) == item.sketched.sketch) return true;
  const OwnedValue path = connection_.db().value("SELECT path FROM " + table.rows_table() + " WHERE id = ?", *id);
  if (!path.is_null() && path.text() != item.file->path)
    throw InputError(name_clash(item.name, path.text(), item.file->path));
  if (gives_changed_) return false;
  throw InputError(changed_since_added(*item.file, table.name()) + " (in SQL, INSERT OR REPLACE with changed = 1)");
}

}  // namespace kindb::sql
