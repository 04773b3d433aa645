// kindb search | pairs | cluster | export
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "engine/core/words.h"
#include "shell/session/progress.h"
#include "shell/verbs/alignment_cost.h"
#include "shell/verbs/metadata.h"
#include "shell/verbs/quality.h"
#include "shell/verbs/representatives.h"
#include "shell/verbs/verb.h"
#include "sql/connection/arguments.h"

namespace kindb::shell {
namespace {

bool aligns(const Given& given) { return !given.has("sketch-only"); }

std::string alignment_columns(const Given& given) {
  return aligns(given)
             ? ", round(query_aligned, 4) AS query_aligned, round(ref_aligned, 4) AS ref_aligned, snps, ani_from"
             : "";
}

// A plasmid inside a genome scores 100% ANI, so the distance and both containments are shown beside it.
std::string measures(const Given& given) {
  return fmt::format(
      "round(distance, 6) AS distance, round({}, 6) AS ani, round(query_containment, 4) AS query_containment, "
      "round(ref_containment, 4) AS ref_containment{}",
      aligns(given) ? "coalesce(aligned_ani, ani)" : "ani", alignment_columns(given));
}

std::string min_ani_condition(const Given& given) {
  if (!given.has("min-ani")) return "";
  return (aligns(given) ? " AND min_ani = " : " AND ani >= ") + given.fraction("min-ani");
}

// For estimating costs: about the pairs that the sketches leave in doubt at this ANI.
std::string in_doubt_at(std::string_view min_ani) { return fmt::format(" AND ani >= 0.93 * {}", min_ani); }

std::string genomes(Session& session, const Given& given) {
  return sql::quote_text(choose_table(session, given, "genomes"));
}

// Only where each file is one query, and the sources can be listed a second time.
void tell_queries_without_hits(Session& session, const Given& given,
                               const std::set<std::string, std::less<>>& with_hits) {
  const auto is_piped_list = [](const std::string& source) {
    return source.starts_with('@') && !std::filesystem::is_regular_file(source.substr(1));
  };
  if (given.has("per-record") || std::ranges::any_of(given.list("sources"), is_piped_list)) return;
  constexpr size_t kMostNamed = 10;
  std::vector<std::string> names;
  sql::Statement files = session.db().prepare(fmt::format(
      "SELECT name FROM source_files WHERE source IN ({}){} AND file_stamp IS NOT NULL AND sketches IS NULL",
      given.quoted("sources"), given.conditions({"name-from", "paired", "sample-from"})));
  while (files.step()) {
    if (!with_hits.contains(files[0].text())) names.emplace_back(files[0].text());
  }
  static_cast<void>(session.registry().connection->take_warnings());  // the search has given them
  if (names.empty()) return;
  tell(fmt::format("warning: no genome matches {} of the queries: {}", names.size(), some_of(names, kMostNamed)));
}

void search(Session& session, const Given& given) {
  std::string conditions = given.conditions(
      {"rank-by", "among", "min-matches", "name-from", "per-record", "paired", "sample-from", "min-count"});
  if (aligns(given) && !given.has("rank-by")) conditions += " AND rank_by = 'alignment'";
  conditions += min_ani_condition(given);
  if (given.has("top") || !given.has("min-ani"))
    conditions += fmt::format(" AND rank <= {}", sql::parse_integer<uint32_t>("--top", given.text("top", "10")));
  std::set<std::string, std::less<>> with_hits;
  const auto note = [&](const sql::Statement& row) { with_hits.emplace(row[0].text()); };
  const GenomeListing hits{.columns = fmt::format("query, rank, ref, {}", measures(given)),
                           .function = "genome_search",
                           .conditions = fmt::format("collection = {} AND source IN ({}){}", genomes(session, given),
                                                     given.quoted("sources"), conditions),
                           .order = "query_id, rank",
                           .genome_columns = {"ref"}};
  const size_t rows = session.print(select_with_metadata(session, given, hits), note);
  rows == 0 ? tell("no genome matches") : tell_queries_without_hits(session, given, with_hits);
}

// Genomes are dealt to the shards back and forth. Each shard then has as many queries and as many pairs as the next,
// and its share of every species, so they cost the same on any route.
std::string queries_of_shard(Session& session, const Given& given) {
  const std::string text = given.text("shard");
  const auto number = [](std::string_view digits) {
    int value = 0;
    return std::from_chars(digits.begin(), digits.end(), value).ptr == digits.end() ? int64_t{value} : 0;
  };
  const size_t slash = std::min(text.find('/'), text.size());
  const int64_t shard = number(text.substr(0, slash)), shards = number(text.substr(std::min(slash + 1, text.size())));
  if (shard < 1 || shard > shards) sql::reject("--shard", text, "like 3/8, from 1/8 to 8/8");
  return fmt::format(
      "SELECT id FROM (SELECT id, (row_number() OVER (ORDER BY id) - 1) % {} AS turn FROM {}) WHERE turn IN ({}, {})",
      2 * shards, sql::quote_name(choose_table(session, given, "genomes")), shard - 1, 2 * shards - shard);
}

void pairs(Session& session, const Given& given) {
  std::string conditions = given.conditions({"min-matches", "among"});
  if (given.has("shard")) conditions += fmt::format(" AND query_id IN ({})", queries_of_shard(session, given));
  if (aligns(given)) {
    announce_alignment(session, choose_table(session, given, "genomes"),
                       conditions + (given.has("min-ani") ? in_doubt_at(given.fraction("min-ani")) : ""));
  }
  conditions += min_ani_condition(given);
  const GenomeListing listing{.columns = fmt::format("query, ref, {}", measures(given)),
                              .function = "genome_pairs",
                              .conditions = fmt::format("collection = {}{}", genomes(session, given), conditions),
                              .order = "query_id, ref_id",
                              .genome_columns = {"query", "ref"}};
  session.print(select_with_metadata(session, given, listing));
}

void cluster(Session& session, const Given& given) {
  if (given.has("quality") && given.has("priority")) throw InputError("--quality and --priority exclude each other");
  if (given.has("representatives")) require_empty_folder(given.text("representatives"));
  const std::string table = choose_table(session, given, "genomes");
  const std::string min_ani = given.fraction("min-ani", "0.95");
  std::string conditions = fmt::format("collection = {} AND min_ani = {}{}", sql::quote_text(table), min_ani,
                                       given.conditions({"method", "min-size-ratio", "priority", "among"}));
  if (given.has("quality"))
    conditions += " AND priority = " + sql::quote_text(load_quality(session, given.text("quality")));
  if (aligns(given)) {
    // Genomes are aligned only with representatives, of which there will be about as many as the sketches give.
    const std::string chosen =
        fmt::format("(SELECT representative FROM genome_clusters WHERE {} AND align = 0)", conditions);
    announce_alignment(session, table,
                       fmt::format("{0}{1} AND (+query IN {2} OR +ref IN {2})", given.conditions({"among"}),
                                   in_doubt_at(min_ani), chosen));
  }
  if (given.has("min-aligned")) conditions += " AND min_aligned = " + given.fraction("min-aligned");
  const GenomeListing listing{
      .columns = "name, cluster, representative, round(ani, 6) AS ani" + alignment_columns(given),
      .function = "genome_clusters",
      .conditions = conditions + (aligns(given) ? "" : " AND align = 0"),
      .order = "cluster, name != representative, name",
      .genome_columns = {"name"}};
  std::vector<std::string> representatives;
  session.print(select_with_metadata(session, given, listing), [&](const sql::Statement& row) {
    if (row[0].text() == row[2].text() && (representatives.empty() || representatives.back() != row[0].text()))
      representatives.emplace_back(row[0].text());
  });
  if (given.has("representatives"))
    link_representatives(session, table, representatives, given.text("representatives"));
}

std::string format_of(const Given& given) {
  if (given.has("format")) return given.text("format");
  const std::map<std::string, std::string> by_suffix{{".phy", "phylip"}, {".phylip", "phylip"}, {".npy", "npy"},
                                                     {".nwk", "newick"}, {".newick", "newick"}, {".tree", "newick"},
                                                     {".a48", "a48"},    {".cuddl", "cuddl"}};
  const auto found = by_suffix.find(sql::lower_case(std::filesystem::path(given.text("output")).extension().string()));
  if (found == by_suffix.end())
    throw InputError(fmt::format("the name {} does not tell the format; give --format", given.text("output")));
  return found->second;
}

void export_table(Session& session, const Given& given) {
  Progress progress(session);
  if (given.text("output") == "-" && isatty(STDOUT_FILENO) != 0) progress.hide();
  const auto or_null = [&](std::string_view option) { return given.has(option) ? given.quoted(option) : "NULL"; };
  session.query(fmt::format("SELECT genome_export({}, {}, {}, {}, {}, {})", genomes(session, given),
                            given.quoted("output"), sql::quote_text(format_of(given)), or_null("min-matches"),
                            or_null("among"), or_null("against")));
}

}  // namespace

std::vector<Verb> genome_verbs() {
  const Parameter table = genomes_table_parameter();
  const Parameter sketch_only = sketch_only_parameter();
  const Parameter least_ani{"min-ani", Parameter::kOption, Operand::text("ANI"),
                            "Show only pairs with at least this ANI, written as 0.95 or 95."};
  const Parameter matches{"min-matches", Parameter::kOption, Operand::text("N"),
                          "Show only pairs whose sketches share at least N hash values. The default leaves out what "
                          "chance explains, and 0 shows unrelated pairs too."};
  const Parameter among{"among", Parameter::kOption, Operand::table(),
                        "Use only the stored genomes whose names or ids this table or view lists."};
  const Parameter with{"with", Parameter::kOption, Operand::table(),
                       "Show the columns of this table or view of metadata beside each genome."};
  return {
      {.name = "search",
       .summary = "Find the stored genomes that are nearest to each query",
       .description =
           "The sketches find the candidates, which are then aligned with the query. Each hit has its Mash distance, "
           "its average nucleotide identity (ANI), the fractions of both genomes that align, and the number of SNPs.",
       .examples = {"kindb search refs.kindb isolate.fna --top 5"},
       .parameters = with_source_parameters(
           {{"top", Parameter::kOption, Operand::text("N"),
             "Show the best N hits of each query. The default is 10, or all of them with --min-ani."},
            least_ani,
            {"rank-by", Parameter::kOption, Operand::one_of({"alignment", "jaccard", "wkid"}),
             "Order the hits by aligned ANI (alignment, the default), by Mash distance (jaccard, the default with "
             "--sketch-only) or by estimated ANI (wkid)."},
            among,
            with,
            sketch_only,
            matches,
            table}),
       .run = search},
      profile_verb(),
      {.name = "pairs",
       .summary = "List each pair of related genomes in a database",
       .description = "Each pair is listed once, with the same measures as in a search. With --min-ani, only the pairs "
                      "that might reach that ANI are aligned, which is much faster.",
       .examples = {"kindb pairs refs.kindb --min-ani 95"},
       .parameters = {least_ani,
                      matches,
                      {"shard", Parameter::kOption, Operand::text("I/N"),
                       "Do only part I of N equal parts, such as 3/8, as one task of a job array."},
                      among,
                      with,
                      sketch_only,
                      table},
       .run = pairs},
      {.name = "cluster",
       .summary = "Cluster or dereplicate the genomes in a database",
       .description =
           "Each genome is listed with its cluster, the cluster's representative, and its ANI to that representative.",
       .examples = {"kindb cluster refs.kindb --min-ani 99"},
       .parameters =
           {{"min-ani", Parameter::kOption, Operand::text("ANI"),
             "Link two genomes if they have at least this ANI, written as 0.95 or 95. The default is 95."},
            {"min-aligned", Parameter::kOption, Operand::text("FRACTION"),
             "Link two genomes only if this fraction of each one aligns. The default is 0.25."},
            {"min-size-ratio", Parameter::kOption, Operand::text("FRACTION"),
             "Link two genomes only if the smaller is at least this fraction of the larger. By default it is 0.5, and "
             "applies only to pairs that cannot be aligned."},
            {"method", Parameter::kOption, Operand::one_of({"greedy", "single"}),
             "With greedy (the default), every genome is linked to its representative. With single, any chain of links "
             "makes a cluster."},
            {"quality", Parameter::kOption, Operand::file(),
             "Choose representatives by the completeness and contamination in this table from CheckM or CheckM2."},
            {"priority", Parameter::kOption, Operand::table(),
             "Choose representatives by this table or view, which has the columns name and score. The highest score "
             "wins."},
            {"representatives", Parameter::kOption, Operand::folder(),
             "Put a symbolic link to each representative's file in this new or empty folder."},
            among,
            with,
            sketch_only,
            table},
       .run = cluster},
      {.name = "export",
       .summary = "Write a distance matrix, a tree or the sketches, for use in other programs",
       .description = "The distances are Mash distances. The format follows the file's suffix if that is .phy, "
                      ".phylip, .nwk, .newick, .tree, .npy, .a48 or .cuddl.",
       .examples = {"kindb export refs.kindb refs.nwk", "kindb export refs.kindb - --format phylip-lower"},
       .parameters =
           {{"output", Parameter::kPositional, Operand::file("OUTPUT"),
             "This is the file to write, or - for standard output."},
            {"format", Parameter::kOption,
             Operand::one_of({"phylip", "phylip-lower", "npy", "newick", "counts", "similarity", "a48", "cuddl"}),
             "Write this format, whatever the suffix is."},
            {"min-matches", Parameter::kOption, Operand::text("N"),
             "For the formats counts and similarity, write only pairs whose sketches share at least N hash values."},
            {"against", Parameter::kOption, Operand::table("genomes"),
             "For the formats counts and similarity, pair each genome with every genome of this other table."},
            among,
            table},
       .run = export_table}};
}

}  // namespace kindb::shell
