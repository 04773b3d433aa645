#include "shell/verbs/verb.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "engine/io/file_version.h"
#include "sql/connection/arguments.h"

namespace kindb::shell {

const std::vector<std::string>& Given::list(std::string_view name) const {
  static const std::vector<std::string> none;
  const auto found = values.find(name);
  return found != values.end() ? found->second : none;
}

std::string Given::text(std::string_view name, std::string_view otherwise) const {
  return has(name) ? list(name).back() : std::string(otherwise);
}

bool Given::mentions(std::string_view name, std::string_view word) const {
  return sql::lower_case(',' + text(name) + ',').find(',' + sql::lower_case(word) + ',') != std::string::npos;
}

std::string Given::fraction(const std::string& name, std::string_view otherwise) const {
  std::string typed = text(name, otherwise);
  const bool marked = typed.ends_with('%');
  if (marked) typed.pop_back();
  double number = -1;
  const auto [end, status] = std::from_chars(typed.data(), typed.data() + typed.size(), number);
  if (end != typed.data() + typed.size() || !(number >= 0 && number <= 100))
    sql::reject("--" + name, typed, "like 0.95 or 95");
  return fmt::format("{:.12g}", marked || number > 1 ? number / 100 : number);
}

std::string Given::quoted(std::string_view name) const {
  std::vector<std::string> strings;
  std::ranges::transform(list(name), std::back_inserter(strings), sql::quote_text);
  return fmt::format("{}", fmt::join(strings, ", "));
}

std::string Given::conditions(std::initializer_list<std::string_view> names) const {
  std::string all;
  for (const std::string_view name : names) {
    std::string column(name);
    std::ranges::replace(column, '-', '_');
    if (has(name)) all += fmt::format(" AND {} = {}", column, sql::quote_text(text(name)));
  }
  return all;
}

Parameter name_from_parameter(std::string_view named) {
  return {"name-from", Parameter::kOption, Operand::one_of({"file", "folder", "path"}),
          fmt::format("Name each {} after its file (the default), its folder or its whole path.", named)};
}

Parameter sample_from_parameter() {
  return {"sample-from", Parameter::kOption, Operand::one_of({"file", "folder"}),
          "Take each file as a sample (the default), or all the files of a folder together."};
}

Parameter genomes_table_parameter() {
  return {"table", Parameter::kOption, Operand::table("genomes"),
          "Use this table of genomes. The default is the only one, or else the one named genomes."};
}

Parameter sketch_only_parameter() {
  return {"sketch-only",
          Parameter::kFlag,
          {},
          "Do not align the genomes. This is faster, and the ANI is then estimated from the sketches."};
}

std::vector<Parameter> joined(std::initializer_list<std::vector<Parameter>> groups) {
  std::vector<Parameter> all;
  for (const std::vector<Parameter>& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::vector<Parameter> with_source_parameters(std::vector<Parameter> parameters) {
  return joined({std::move(parameters),
                 {{"sources", Parameter::kPositionals, Operand::file("SOURCE..."), std::string(kSourcesHelp)},
                  name_from_parameter("genome"),
                  {"per-record",
                   Parameter::kFlag,
                   {},
                   "Take each record of a file as a genome, named by the first word of its title."},
                  {"paired", Parameter::kFlag, {}, "Take the two files of paired reads together, as one sample."},
                  sample_from_parameter(),
                  {"min-count", Parameter::kOption, Operand::text("N"),
                   "Ignore k-mers that occur fewer than N times, as sequencing errors do. The default is 1 for "
                   "assemblies, and follows the coverage for reads."}}});
}

double bytes_on_disk(const Given& given, std::string_view parameter) {
  double bytes = 0;
  for (const std::string& source : given.list(parameter))
    bytes += static_cast<double>(version_of(source).value_or(FileVersion{}).bytes);
  return bytes;
}

// Looking inside a pipe would take its first bytes.
bool is_catalogue(const std::string& path) {
  std::string magic(15, 0);
  if (std::filesystem::is_regular_file(path)) std::ifstream(path).read(magic.data(), std::ssize(magic));
  return magic == "SQLite format 3" || path.ends_with(".kindb");
}

bool has_table(Session& session, const std::string& name) {
  return !session.db().value("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", name).is_null();
}

std::optional<std::string> find_table(Session& session, const Given& given, std::string_view kind) {
  if (given.has("table")) return given.text("table");
  std::vector<std::string> names;
  sql::Statement tables = session.db().prepare("SELECT name FROM kindb_tables WHERE kind = ?");
  for (tables.with(kind); tables.step();) names.emplace_back(tables[0].text());
  if (names.empty()) return std::nullopt;
  if (names.size() == 1) return names[0];
  if (std::ranges::count(names, kind) != 0) return std::string(kind);
  throw InputError(
      fmt::format("this database has several {} tables ({}); choose one with --table", kind, fmt::join(names, ", ")));
}

std::string choose_table(Session& session, const Given& given, std::string_view kind) {
  if (std::optional<std::string> table = find_table(session, given, kind)) return std::move(*table);
  if (kind == "genomes") throw InputError("this database has no genomes; add some with `kindb add`");
  if (kind == "receptors") throw InputError("this database has no receptors; add some with `kindb add --receptors`");
  throw InputError("this database has no filter; make one with `kindb add --filter`");
}

}  // namespace kindb::shell
