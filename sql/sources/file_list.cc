#include "sql/sources/file_list.h"

#include <fmt/core.h>

#include <array>
#include <unordered_map>

#include "sql/connection/arguments.h"

namespace kindb::sql {

std::vector<Column> with_source_options(std::vector<Column> columns, Column::Role min_count) {
  columns.insert(columns.end(), {{"name_from", "TEXT", Column::kOptional},
                                 {"per_record", "INTEGER", Column::kOptional},
                                 {"paired", "INTEGER", Column::kOptional},
                                 {"min_count", "INTEGER", min_count},
                                 {"skip_known", "INTEGER", Column::kOptional},
                                 {"keep_going", "INTEGER", Column::kOptional}});
  return columns;
}

SourceRequest source_options(const std::function<OwnedValue(std::string_view name)>& option) {
  constexpr std::array<std::string_view, 4> kKinds{"genomes", "dna", "protein", "tables"};
  SourceRequest request{.sources = {},
                        .kind = static_cast<SourceKind>(choose("kind", option("kind"), kKinds)),
                        .name_from = name_rule_of(option("name_from")),
                        .per_record = flag_of("per_record", option("per_record")),
                        .paired = flag_of("paired", option("paired")),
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
  std::vector<Sample> samples = list_sources(request.sources, request.kind, connection.poll(), skip);
  std::string reading = request.per_record ? " per_record" : "";
  if (request.min_count != Recipe::kByCoverage) reading += fmt::format(" min_count={}", request.min_count);
  if (!request.columns.empty()) reading += " columns=" + request.columns;
  for (Sample& file : samples) {
    if (file.stamp) *file.stamp += reading;
  }
  if (request.paired) samples = pair_mates(std::move(samples), /*fasta_too=*/request.kind == SourceKind::kGenomes);
  std::unordered_map<std::string_view, const Sample*> by_name;
  for (Sample& sample : samples) {
    sample.name = name_by(request.name_from, sample.paths[0], std::move(sample.name));
    if (request.kind != SourceKind::kGenomes || request.per_record) continue;
    const auto [first, is_new] = by_name.emplace(sample.name, &sample);
    if (!is_new) throw InputError(name_clash(sample.name, first->second->paths[0], sample.paths[0]));
  }
  return samples;
}

}  // namespace kindb::sql
