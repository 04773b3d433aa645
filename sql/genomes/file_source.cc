#include "sql/genomes/file_source.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <unordered_map>

#include "engine/io/sources.h"
#include "sql/arguments.h"

namespace kindb::sql {
namespace {

using namespace std::string_view_literals;
constexpr std::array kNameRules{"file"sv, "folder"sv, "path"sv};

SourceFile describe_file(const std::string& given, size_t name_rule) {
  SourceFile file{given, "", absolute_path(given), std::nullopt, 0};
  if (name_rule == 0 || given == "-") {
    file.name = name_from_file(given);
  } else {
    file.name = name_rule == 1 ? std::filesystem::path(file.path).parent_path().filename().string() : given;
  }
  if (struct stat status{}; given != "-" && stat(given.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    file.stamp = fmt::format("{}:{}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    file.bytes = status.st_size;
  }
  return file;
}

}  // namespace

std::vector<Column> with_source_options(std::vector<Column> columns) {
  columns.push_back({"name_from", "TEXT", Column::kOptional});
  return columns;
}

std::vector<SourceFile> list_files(Connection& connection, const Call& call) {
  const size_t name_rule = choose("name_from", call["name_from"], kNameRules);
  std::vector<SourceFile> files;
  std::unordered_map<std::string, size_t> by_name;
  for (const Value& source : call.list("source")) {
    if (source.type() == Value::Type::kBlob) throw InputError("a source is a path, not a BLOB");
    for (const std::string& given : list_source(std::string(source.text()), connection.poll())) {
      connection.poll()();
      SourceFile file = describe_file(given, name_rule);
      const auto [first, is_new] = by_name.emplace(file.name, files.size());
      if (is_new) {
        files.push_back(std::move(file));
      } else if (const SourceFile& other = files[first->second]; other.path != file.path) {
        throw InputError(name_clash(file.name, other.given, given));
      }
    }
  }
  return files;
}

Known look_up(GenomeTable& table, const SourceFile& file) {
  Known known = Known::kNo;
  const auto compare = [&](const Statement& row) {
    known = row[0].text() == file.path && row[1].text() == file.stamp ? Known::kYes : Known::kPerhaps;
  };
  table.sql().for_each("SELECT path, file_stamp FROM " + table.rows_table() + " WHERE name = ?", compare, file.name);
  return known;
}

SketchedSource::SketchedSource(Connection& connection, const Call& call, Value table)
    : connection_(connection), runtime_(connection.runtime()) {
  const SketchParams params = params_of(connection, table);
  if (flag_of("skip_known", call["skip_known"])) {
    if (table.is_null()) throw InputError("skip_known needs the table, as in sketch_files(source, 'refs')");
    known_.emplace(connection, table.text());
  }
  std::vector<std::string> paths;
  for (SourceFile& file : list_files(connection, call)) {
    const Known known = known_ ? look_up(**known_, file) : Known::kNo;
    if (known == Known::kYes) continue;
    perhaps_known_.push_back(known == Known::kPerhaps);
    paths.push_back(file.given);
    files_.push_back(std::move(file));
  }
  sketches_.emplace(*runtime_, std::move(paths), params);
}

std::optional<SketchedSource::Item> SketchedSource::next() {
  while (auto sketched = sketches_->next(connection_.poll())) {
    Item item{&files_[next_], files_[next_].name, std::move(sketched->sketch)};
    if (!perhaps_known_[next_++]) return item;
    require_unchanged(item);
  }
  return std::nullopt;
}

void SketchedSource::require_unchanged(const Item& item) {
  GenomeTable& table = **known_;
  const std::optional<int64_t> id = table.id_of(item.name);
  if (!id || table.sketch_of(*id) == item.sketch) return;
  const OwnedValue path = connection_.db().value("SELECT path FROM " + table.rows_table() + " WHERE id = ?", *id);
  if (!path.is_null() && path.text() != item.file->path)
    throw InputError(name_clash(item.name, path.text(), item.file->path));
  throw InputError(
      fmt::format("{} differs from the genome that {} has as {}; store the new one with INSERT OR REPLACE (--replace)",
                  item.file->given, table.name(), quote_text(item.name)));
}

}  // namespace kindb::sql
