#include "sql/genomes/file_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/io/directory.h"
#include "engine/sketch/sketch_file.h"
#include "sql/connection/arguments.h"
#include "sql/genomes/stored_sequences.h"
#include "sql/sources/stored_files.h"

namespace kindb::sql {

void warn_of_coverage(Connection& connection, std::string_view name, const Sketched& sketched) {
  if (!sketched.min_count) return;
  const char* consequence = sketched.count_above_errors
                                ? ", but it is so deep that many errors pass that and swell its distances; give a "
                                  "file rather than a pipe, or fewer reads"
                            : *sketched.min_count > 3 ? ", which drops its errors and any organism that is as faint"
                                                      : "";
  connection.warn(fmt::format("{} is a read set; min_count = {} was chosen for its coverage{}", name,
                              *sketched.min_count, consequence));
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
      gives_changed_(flag_of("changed", call["changed"])),
      updates_moved_(flag_of("update_moved", call["update_moved"])) {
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
      if (!item) warn_of_passed_over(connection_, std::exchange(protein_files_, {}));
      last_given_ = sketches_->sample();
      return item;
    } catch (const InputError& error) {
      // Part of a file must not pass for the whole.
      if (last_given_ == sketches_->sample() || sketches_->within_sample()) throw;
      // A listing believes a suffix such as .fa, which proteins share.
      const Sample& file = files_[sketches_->sample()];
      if (file.in_directory && file.paths.size() == 1 && !holds_sequences(file.path, Alphabet::kDna) &&
          holds_sequences(file.path, Alphabet::kProtein)) {
        protein_files_.push_back(file.paths[0]);
      } else if (request_.keep_going) {
        connection_.skip(error.what());
      } else {
        throw;
      }
    }
  }
}

std::optional<SketchedSource::Item> SketchedSource::next_unchecked() {
  std::optional<Sketched> sketched = sketches_->next(connection_.poll());
  if (!sketched) return std::nullopt;
  const Sample& file = files_[sketches_->sample()];
  std::string name = sketched->name ? name_of_record(*sketched->name, file, sketched->sketch) : file.name;
  warn_of_coverage(connection_, name, *sketched);
  return Item{&file, std::move(name), std::move(*sketched)};
}

// Titles such as "Contig 1" share their first word, other tools allow one name twice, and every assembly has a
// contig_1.
std::string SketchedSource::name_of_record(std::string name, const Sample& file, const Sketch& sketch) {
  if (std::exchange(last_file_, &file) != &file) times_in_file_ = {};
  const std::hash<std::string> hash;
  const std::string own_name = name;
  while (const int times = times_in_file_[hash(name)]++) name += fmt::format("#{}", times + 1);
  const std::optional<int64_t> id = known_ && request_.per_record ? (*known_)->id_of(name) : std::nullopt;
  if (id && !is_earlier_version(stored_path(*id), file) && (*known_)->sketch_of(*id) != sketch) name += '#' + file.name;
  if (name != own_name && !std::exchange(warned_of_names_, true)) {
    connection_.warn(fmt::format("{} names {} again; that one is called {}, and other repeats likewise", file.paths[0],
                                 own_name, name));
  }
  return name;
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

// A file that was moved or touched is still known if it gives the same genome.
bool SketchedSource::is_stored(const Item& item) {
  GenomeTable& table = **known_;
  const std::optional<int64_t> id = table.id_of(item.name);
  if (!id) return false;
  const Sample& file = *item.file;
  const std::string path = stored_path(*id);
  if (table.sketch_of(*id) == item.sketched.sketch && !differs_from_stored_sequence(item, *id)) {
    if (updates_moved_ && file.stamp && is_own_or_vacated(path, file)) {
      last_given_ = sketches_->sample();  // the stamp vouches for the whole file
      static_cast<void>(connection_.db().value(
          "UPDATE " + table.catalogue().qualify(table.name()) + " SET path = ?, file_stamp = ? WHERE id = ?", file.path,
          *file.stamp, *id));
    }
    return true;
  }
  // A pooled sample's path is that of its first file, which a new chunk may displace, or which may be deleted.
  const auto folder_of = [](const std::string& one) { return one.substr(0, one.rfind('/')); };
  const bool same_pool = !file.pool.empty() && std::ranges::any_of(file.paths, [&](const std::string& one) {
    const std::string own = absolute_path(one);
    return own == path || (folder_of(own) == folder_of(path) && is_own_or_vacated(path, file));
  });
  if (!same_pool && !is_earlier_version(path, file)) throw InputError(name_clash(item.name, path, file.path));
  if (gives_changed_) return false;
  throw InputError(changed_since_added(*item.file, table.name()) + " (in SQL, INSERT OR REPLACE with changed = 1)");
}

// Most substitutions leave a sketch as it was.
bool SketchedSource::differs_from_stored_sequence(const Item& item, int64_t id) {
  const std::vector<std::byte> stored = StoredSequences(**known_).read(id);
  if (stored.empty()) return false;
  if (!sequences_) sequences_.emplace((*known_)->genome_options().recipe, /*spare_bases=*/0);
  std::optional<align::PackedGenome> now;
  run_polled(*runtime_, connection_.poll(), [&](const std::stop_token& stop) {
    now = sequences_->read(item.file->path, item.name, item.sketched.sketch, runtime_->read_options(stop));
  });
  return now && now->to_bytes() != stored;
}

std::string SketchedSource::stored_path(int64_t id) const {
  std::string path;
  GenomeTable& table = **known_;
  table.sql().for_each(
      "SELECT path FROM " + table.rows_table() + " WHERE id = ?", [&](const Statement& row) { path = row[0].text(); },
      id);
  return path;
}

}  // namespace kindb::sql
