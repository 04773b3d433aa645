#include "sql/sources/file_list.h"

#include <fmt/core.h>

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "engine/io/sources.h"
#include "sql/connection/arguments.h"
#include "sql/sources/source_names.h"

namespace kindb::sql {
namespace {

SourceKind source_kind_of(const Call& call) {
  constexpr std::array<std::string_view, 3> kKinds{"dna", "protein", "tables"};
  return static_cast<SourceKind>(choose("kind", call["kind"], kKinds));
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

int min_count_of(const Call& call) {
  return call["min_count"].is_null() ? Recipe::kByCoverage
                                     : static_cast<int>(integer_in("min_count", call["min_count"], 1, 1000000));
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

}  // namespace kindb::sql
