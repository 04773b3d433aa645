#include "sql/genomes/file_source.h"

#include <fmt/core.h>

#include <array>

#include "engine/io/sources.h"
#include "sql/arguments.h"

namespace kindb::sql {
namespace {

SourceKind source_kind_of(const Call& call) {
  constexpr std::array<std::string_view, 3> kKinds{"dna", "protein", "tables"};
  return static_cast<SourceKind>(choose("kind", call["kind"], kKinds));
}

int min_count_of(const Call& call) {
  return call["min_count"].is_null() ? Recipe::kByCoverage
                                     : static_cast<int>(integer_in("min_count", call["min_count"], 1, 1000000));
}

class FileLister {
 public:
  explicit FileLister(const Call& call)
      : name_rule_(name_rule_of(call["name_from"])),
        kind_(source_kind_of(call)),
        per_record_(flag_of("per_record", call["per_record"])),
        paired_(flag_of("paired", call["paired"])) {
    if (per_record_ && paired_) throw InputError("per_record and paired exclude each other");
    if (per_record_) reading_ += " per_record";
    if (min_count_of(call) != Recipe::kByCoverage) reading_ += fmt::format(" min_count={}", min_count_of(call));
  }

  void add(const std::string& given) {
    SourceFile file{{{given}, 0},
                    name_from_file(given, kind_),
                    absolute_path(given),
                    std::nullopt,
                    per_record_ || !is_sequence_file(given)};
    if (!paths_.insert(file.path).second) return;
    if (const auto stamp = stamp_of(given)) {
      file.stamp = stamp->text + reading_;
      file.sample.bytes = stamp->bytes;
    }
    const MateName mate = paired_ ? split_mate(file.name) : MateName{file.name, 0};
    file.name = mate.sample;
    if (mate.mate == 0) return files_.push_back(std::move(file));
    const auto [pair, is_new] =
        pairs_.try_emplace(file.path.substr(0, file.path.rfind('/') + 1) + mate.sample, files_.size(), mate.mate);
    if (is_new) return files_.push_back(std::move(file));
    SourceFile& other = files_[pair->second.first];
    if (other.sample.paths.size() == 2 || pair->second.second == mate.mate)
      throw InputError(name_clash(file.name, other.sample.paths[0], given));
    if (mate.mate == 1) std::swap(file, other);
    other.sample.paths.push_back(file.sample.paths[0]);
    other.sample.bytes += file.sample.bytes;
    other.stamp = other.stamp && file.stamp ? std::optional(*other.stamp + ' ' + *file.stamp) : std::nullopt;
  }

  std::vector<SourceFile> finish() && {
    for (const auto& [sample, pair] : pairs_) {
      if (const auto& paths = files_[pair.first].sample.paths; paths.size() == 1)
        throw InputError(fmt::format("{}: its mate is not in the source", paths[0]));
    }
    std::unordered_map<std::string_view, const SourceFile*> by_name;
    for (SourceFile& file : files_) {
      file.name = name_by(name_rule_, file.sample.paths[0], std::move(file.name));
      const auto [first, is_new] = by_name.emplace(file.name, &file);
      // A table's rows may name their own repertoires.
      if (!is_new && !per_record_ && kind_ != SourceKind::kTables)
        throw InputError(name_clash(file.name, first->second->sample.paths[0], file.sample.paths[0]));
    }
    return std::move(files_);
  }

 private:
  NameFrom name_rule_;
  SourceKind kind_;
  bool per_record_;
  bool paired_;
  std::string reading_;
  std::unordered_set<std::string> paths_;
  std::map<std::string, std::pair<size_t, int>> pairs_;  // by folder and sample: its place, and the mate seen first
  std::vector<SourceFile> files_;
};

}  // namespace

std::vector<Column> with_source_options(std::vector<Column> columns, Column::Role min_count) {
  columns.insert(columns.end(), {{"name_from", "TEXT", Column::kOptional},
                                 {"per_record", "INTEGER", Column::kOptional},
                                 {"paired", "INTEGER", Column::kOptional},
                                 {"min_count", "INTEGER", min_count},
                                 {"skip_known", "INTEGER", Column::kOptional},
                                 {"keep_going", "INTEGER", Column::kOptional}});
  return columns;
}

std::vector<SourceFile> list_files(Connection& connection, const Call& call) {
  FileLister lister(call);
  for (const Value& source : call.list("source")) {
    if (source.type() == Value::Type::kBlob) throw InputError("a source is a path, not a BLOB");
    try {
      for (const std::string& given :
           list_source(std::string(source.text()), connection.poll(), source_kind_of(call))) {
        connection.poll()();
        lister.add(given);
      }
    } catch (const InputError& error) {
      if (!flag_of("keep_going", call["keep_going"])) throw;
      connection.skip(error.what());
    }
  }
  return std::move(lister).finish();
}

std::string coverage_notice(std::string_view name, int min_count) {
  return fmt::format("{} is a read set; min_count = {} was chosen for its coverage", name, min_count);
}

bool KnownFiles::has(const SourceFile& file) {
  if (!file.stamp) return false;
  const std::string& rows = table_.rows_table();
  if (!file.may_hold_many) {
    return table_.sql()
        .integer("SELECT 1 FROM " + rows + " WHERE name = ? AND path = ? AND file_stamp = ?", file.name, file.path,
                 *file.stamp)
        .has_value();
  }
  if (!all_) {
    all_.emplace();
    table_.sql().for_each("SELECT path, file_stamp FROM " + rows,
                          [&](const Statement& row) { all_->emplace(row[0].text(), row[1].text()); });
  }
  return all_->contains({file.path, *file.stamp});
}

SketchedSource::SketchedSource(Connection& connection, const Call& call, Value table)
    : connection_(connection),
      runtime_(connection.runtime()),
      keep_going_(flag_of("keep_going", call["keep_going"])),
      gives_changed_(flag_of("changed", call["changed"])),
      per_record_(flag_of("per_record", call["per_record"])) {
  Recipe recipe = recipe_of(connection, table);
  recipe.min_count = min_count_of(call);
  files_ = list_files(connection, call);
  if (flag_of("skip_known", call["skip_known"])) {
    if (table.is_null()) throw InputError("skip_known needs the table, as in sketch_files(source, 'refs')");
    KnownFiles known(*known_.emplace(connection, table.text()));
    std::erase_if(files_, [&](const SourceFile& file) { return known.has(file); });
  }
  std::vector<Sample> samples;
  for (const SourceFile& file : files_) samples.push_back(file.sample);
  sketches_.emplace(*runtime_, std::move(samples), std::move(recipe), per_record_);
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
      if (!keep_going_ || last_given_ == sketches_->sample() || sketches_->within_sample()) throw;
      connection_.skip(error.what());
    }
  }
}

std::optional<SketchedSource::Item> SketchedSource::next_unchecked() {
  std::optional<Sketched> sketched = sketches_->next(connection_.poll());
  if (!sketched) return std::nullopt;
  const SourceFile& file = files_[sketches_->sample()];
  std::string name = sketched->name.value_or(file.name);
  // Other tools allow one name twice, and their files cannot be mended by hand.
  if (sketched->name && !per_record_) {
    if (last_file_ != &file) imported_names_.clear();
    if (const int times = ++imported_names_[name]; times > 1) {
      connection_.warn(
          fmt::format("{0} names {1} again; that one is called {1}#{2}", file.sample.paths[0], name, times));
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
  for (const SourceFile& file : std::span(files_).subspan(given)) bytes_left += static_cast<double>(file.sample.bytes);
  if (bytes_left < kBytesThatHideIt || std::chrono::steady_clock::now() - started_ >= kSlowFile * given) return;
  Catalogue& catalogue = (*known_)->catalogue();
  for (const SegmentRow& segment : (*known_)->log().segments()) {
    if (catalogue.draft(segment.id) != nullptr) catalogue.store_draft(segment.id);
  }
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
  throw InputError(
      fmt::format("{} differs from the genome that {} has as {}; store the new one with INSERT OR REPLACE and changed "
                  "= 1 (--replace)",
                  item.file->sample.paths[0], table.name(), quote_text(item.name)));
}

}  // namespace kindb::sql
