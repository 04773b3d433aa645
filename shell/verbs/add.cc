#include "shell/verbs/add.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace kindb::shell {
namespace {

// An option of another kind of collection would do nothing, which is an error, not something to ignore.
void add_to_collection(Session& session, const Given& given) {
  const std::string kind = given.has("filter") ? "filter" : given.has("receptors") ? "receptors" : "genomes";
  const std::string_view known = kind == "filter" ? " sources filter k s m hashes fpr capacity alphabet "
                                 : kind == "receptors"
                                     ? " sources receptors name-from replace "
                                     : " sources name-from per-record paired min-count table replace keep-going k "
                                       "buckets exponent hash seed blacklist index like ";
  for (const auto& [name, values] : given.values) {
    if (!values.empty() && known.find(' ' + name + ' ') == std::string_view::npos)
      throw InputError(
          fmt::format("--{} does not apply when adding to {}", name, kind == "filter" ? "a filter" : kind));
  }
  (kind == "filter" ? add_to_filter : kind == "receptors" ? add_to_receptors : add_to_genomes)(session, given);
}

}  // namespace

std::vector<ListedFile> list_sources(Session& session, const Given& given, std::string_view kind,
                                     std::string_view name_from) {
  std::vector<ListedFile> files;
  session.query(fmt::format("SELECT name, file, path, file_stamp, bytes FROM source_files WHERE source IN ({}) AND "
                            "kind = '{}' AND name_from = {}",
                            given.quoted("sources"), kind, sql::quote_text(name_from)),
                [&](const sql::Statement& row) {
                  const auto text = [&](int column) { return std::string(row[column].text()); };
                  files.push_back({text(0), text(1), text(2), text(3), row[4].real()});
                });
  return files;
}

double total_bytes(std::span<const ListedFile> files) {
  return std::accumulate(files.begin(), files.end(), 0.0,
                         [](double sum, const ListedFile& file) { return sum + file.bytes; });
}

void require_kind(Session& session, const std::string& table, std::string_view kind) {
  if (session.db()
          .value("SELECT value FROM kindb_info WHERE object = ? COLLATE NOCASE AND property = 'kind'", table)
          .text() != kind)
    throw InputError(fmt::format("{} exists, and is not a {} table", table, kind));
}

Verb add_verb() {
  return {.name = "add",
          .summary =
              "Add genomes, a filter's references or repertoires to a catalogue, creating it if need be. Run it again "
              "to resume",
          .example =
              "kindb add refs.kindb genomes/\n  kindb add host.kindb --filter host chm13.fa.gz\n  kindb add tcr.kindb "
              "--receptors tcr samples/",
          .parameters = with_source_parameters(
              {{"table", Parameter::kOption, "The genomes table (default: the only one, or `genomes`)"},
               {"filter", Parameter::kOption, "Add to this k-mer filter instead"},
               {"receptors", Parameter::kOption, "Add to this receptors table instead"},
               {"replace", Parameter::kFlag, "Replace genomes or repertoires whose files have changed"},
               {"keep-going", Parameter::kFlag, "List bad genome files and add the rest, then exit non-zero"},
               {"k", Parameter::kOption, "For a new table: k-mer length, at most 31 (default 25; for a filter 31)"},
               {"buckets", Parameter::kOption, "For a new genomes table: 256 to 8192 (default 2048)"},
               {"exponent", Parameter::kOption, "For a new genomes table: 5 (default) or 6"},
               {"hash", Parameter::kOption, "For a new genomes table: splitmix (default) or bbtools"},
               {"seed", Parameter::kOption, "For a new genomes table: the hash's seed"},
               {"blacklist", Parameter::kOption, "For a new genomes table: a file of k-mers to ignore"},
               {"index", Parameter::kOption, "For a new genomes table: auto (default), dense, sparse or none"},
               {"like", Parameter::kOption, "For a new genomes table: copy the options of this table or sketch file"},
               {"fpr", Parameter::kOption, "For a new filter: the most false positives a k-mer (default 0.001)"},
               {"capacity", Parameter::kOption, "For a new filter: distinct k-mers to leave room for, such as 3e9"},
               {"alphabet", Parameter::kOption, "For a new filter: dna (default) or protein"},
               {"s", Parameter::kOption, "For a new filter: s-mer length (default k - 3)"},
               {"m", Parameter::kOption, "For a new filter: minimizer length (default 19)"},
               {"hashes", Parameter::kOption, "For a new filter: bits an s-mer, 4 (default), 8, 12 or 16"}}),
          .run = add_to_collection,
          .creates_catalogue = true};
}

}  // namespace kindb::shell
