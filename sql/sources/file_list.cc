#include "sql/sources/file_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <unordered_map>

#include "engine/core/words.h"
#include "engine/io/mates.h"
#include "sql/connection/arguments.h"

namespace kindb::sql {

std::vector<Column> with_source_options(std::vector<Column> columns, Column min_count) {
  columns.insert(columns.end(), {{"name_from", "TEXT", Column::kOptional},
                                 {"per_record", "INTEGER", Column::kOptional},
                                 {"paired", "INTEGER", Column::kOptional},
                                 {"sample_from", "TEXT", Column::kOptional},
                                 min_count,
                                 {"skip_known", "INTEGER", Column::kOptional},
                                 {"keep_going", "INTEGER", Column::kOptional}});
  return columns;
}

bool pools_by_folder(Value sample_from) {
  const std::string rule = sample_from.is_null() ? "file" : lower_case(sample_from.text());
  if (rule != "file" && rule != "folder")
    reject("sample_from", sample_from.text(), "file or folder (give a sheet of samples as the source @FILE)");
  return rule == "folder";
}

SourceRequest source_options(const std::function<OwnedValue(std::string_view name)>& option) {
  constexpr std::array<std::string_view, 4> kKinds{"genomes", "dna", "protein", "tables"};
  constexpr std::array<std::string_view, 3> kNameRules{"file", "folder", "path"};
  SourceRequest request{.sources = {},
                        .kind = static_cast<SourceKind>(choose("kind", option("kind"), kKinds)),
                        .name_from = static_cast<NameFrom>(choose("name_from", option("name_from"), kNameRules)),
                        .per_record = flag_of("per_record", option("per_record")),
                        .paired = flag_of("paired", option("paired")),
                        .by_folder = pools_by_folder(option("sample_from")),
                        .keep_going = flag_of("keep_going", option("keep_going")),
                        .columns = std::string(option("columns").text())};
  if (const OwnedValue min_count = option("min_count"); !min_count.is_null())
    request.min_count = static_cast<int>(integer_in("min_count", min_count, 1, 1000000));
  if (request.per_record && request.paired) throw InputError("per_record and paired exclude each other");
  return request;
}

SourceRequest source_request(const Call& call) {
  SourceRequest request = source_options([&](std::string_view name) { return OwnedValue(call[name]); });
  for (const Value& source : call.list("source")) {
    if (source.type() == Value::Type::kBlob) throw InputError("a source is a path, not a BLOB");
    request.sources.emplace_back(source.text());
  }
  return request;
}

std::vector<Sample> list_files(Connection& connection, const SourceRequest& request) {
  std::function<void(std::string_view)> skip;
  if (request.keep_going) skip = [&](std::string_view cause) { connection.skip(cause); };
  SourceListing listing = list_sources(request.sources, request.kind, connection.poll(), skip);
  std::vector<Sample>& samples = listing.samples;
  std::string reading = request.per_record ? " per_record" : "";
  if (request.min_count != Recipe::kByCoverage) reading += fmt::format(" min_count={}", request.min_count);
  if (!request.columns.empty()) reading += " columns=" + request.columns;
  for (Sample& file : samples) {
    if (file.stamp) *file.stamp += reading;
  }
  const bool genomes = request.kind == SourceKind::kGenomes;
  const bool pooled = genomes && (request.by_folder ||
                                  std::ranges::any_of(samples, [](const Sample& file) { return !file.pool.empty(); }));
  if (pooled && request.per_record)
    throw InputError("per_record cannot be used on samples that are pooled by a sheet or by folder");
  // Pairing also finds the index reads, which must stay out of a pool.
  if (request.paired || request.pairs_fastq || pooled) {
    const bool fasta_too = request.paired && genomes;
    for (std::string& warning : pair_mates(listing, fasta_too, *connection.runtime(), connection.poll())) {
      if (!pooled) connection.warn(std::move(warning));
    }
  }
  if (pooled) pool_samples(samples, request.by_folder);
  warn_of_passed_over(connection, listing.passed_over);
  std::unordered_map<std::string_view, const Sample*> by_name;
  for (Sample& sample : samples) {
    if (request.name_from == NameFrom::kPath) sample.name = sample.paths[0];
    if (request.name_from == NameFrom::kFolder && sample.path != "-")
      sample.name = std::filesystem::path(sample.path).parent_path().filename();
    if (!genomes || request.per_record) continue;
    const auto [first, is_new] = by_name.emplace(sample.name, &sample);
    if (!is_new) throw InputError(name_clash(sample.name, first->second->paths[0], sample.paths[0]));
  }
  return std::move(samples);
}

std::string name_clash(std::string_view name, std::string_view path, std::string_view other_path) {
  return fmt::format("{} and {} would both be named {}; name them with name_from = 'folder' or 'path' (--name-from)",
                     path, other_path, quote_text(name));
}

void warn_of_passed_over(Connection& connection, std::span<const std::string> paths) {
  if (paths.empty()) return;
  connection.warn(
      fmt::format("passed over {} with no sequences of this kind, index reads, or another form or part of a genome: {}",
                  counted(paths.size(), "file"), some_of(paths)));
}

}  // namespace kindb::sql
