// kindb profile refs.kindb stool_R1.fq.gz stool_R2.fq.gz
#include <fmt/format.h>

#include <array>
#include <string>
#include <vector>

#include "engine/io/file_version.h"
#include "shell/session/progress.h"
#include "shell/verbs/metadata.h"
#include "shell/verbs/verb.h"
#include "sql/connection/arguments.h"

namespace kindb::shell {
namespace {

constexpr std::array<std::string_view, 5> kProfileMeasures{"abundance", "sequence_abundance", "coverage", "ani",
                                                           "containment"};

// Abundances span many powers of ten, so they keep significant digits rather than decimal places.
std::string rounded_measure(std::string_view measure) {
  if (measure == "ani" || measure == "containment") return fmt::format("round({}, 4)", measure);
  return fmt::format("iif({0} ISNULL, NULL, CAST(printf('%.5g', {0}) AS REAL))", measure);
}

std::string profile_conditions(Session& session, const Given& given) {
  return fmt::format("collection = {} AND source IN ({}){}{}{}{}",
                     sql::quote_text(choose_table(session, given, "genomes")), given.quoted("samples"),
                     given.has("min-ani") ? " AND min_ani = " + given.fraction("min-ani") : "",
                     given.has("all") ? " AND assign = 0" : "", given.has("unpaired") ? " AND paired = 0" : "",
                     given.conditions({"among", "sample-type", "name-from", "paired", "sample-from", "keep-going"}));
}

GenomeListing long_listing(Session& session, const Given& given) {
  std::string columns = "sample, ref";
  for (const std::string_view measure : {"ani", "containment", "coverage", "abundance", "sequence_abundance"}) {
    if (!given.has("all") || !measure.ends_with("abundance"))
      columns += fmt::format(", {} AS {}", rounded_measure(measure), measure);
  }
  return {.columns = columns,
          .function = "genome_profile",
          .conditions = profile_conditions(session, given) + given.conditions({"unexplained"}),
          .order = "sample_id, rank",
          .genome_columns = {"ref"}};
}

// A sample with no genome still has its unexplained row, and so gets its column.
GenomeListing wide_listing(Session& session, const Given& given) {
  constexpr size_t kMostSamples = 1900;  // SQLite allows 2,000 columns
  const std::string_view measure = kProfileMeasures.at(sql::choose(
      "--measure", given.text("measure", given.has("all") ? "containment" : "abundance"), kProfileMeasures));
  if (given.has("all") && measure.ends_with("abundance"))
    throw InputError("--all gives no abundance, since relatives would count the same reads; choose another --measure");
  session.query("DROP TABLE IF EXISTS temp.last_profile");
  session.query(
      fmt::format("CREATE TEMP TABLE last_profile AS SELECT sample_id, *, ani_from FROM genome_profile WHERE {} AND "
                  "unexplained = 1",
                  profile_conditions(session, given)));
  const std::vector<std::string> samples =
      session.texts("SELECT sample FROM temp.last_profile WHERE ref ISNULL ORDER BY sample_id");
  GenomeListing listing{.columns = "ref",
                        .function = "(SELECT ref, sum(coverage) AS total_coverage",
                        .conditions = "ref NOTNULL",
                        .order = "total_coverage DESC, 1",
                        .genome_columns = {"ref"}};
  if (samples.size() > kMostSamples) {
    tell(fmt::format("warning: a wide table holds {} samples, so these are printed a row for each genome found",
                     kMostSamples));
    return {"sample, ref, ani, containment, coverage, abundance, sequence_abundance",
            "temp.last_profile",
            "ref NOTNULL",
            "last_profile.rowid",
            {"ref"}};
  }
  for (size_t at = 0; at < samples.size(); ++at) {
    listing.function += fmt::format(", max({}) FILTER (WHERE sample = {}) AS sample_{}", rounded_measure(measure),
                                    sql::quote_text(samples[at]), at + 1);
    listing.columns +=
        fmt::format(", coalesce(sample_{}, {}) AS {}", at + 1, measure == "ani" ? "NULL" : "0.0",
                    sql::quote_name(sql::lower_case(samples[at]) == "ref" ? "sample_" + samples[at] : samples[at]));
  }
  listing.function += " FROM temp.last_profile GROUP BY ref)";
  return listing;
}

void profile_samples(Session& session, const Given& given) {
  if (given.has("measure") && !given.has("wide")) throw InputError("--measure chooses what --wide shows");
  if (given.has("paired") && given.has("unpaired")) throw InputError("--paired and --unpaired exclude each other");
  const Progress progress(session, bytes_on_disk(given, "samples"));
  // This also finds a fault in --with before any sample is read.
  const std::string long_form = select_with_metadata(session, given, long_listing(session, given));
  session.print(given.has("wide") ? select_with_metadata(session, given, wide_listing(session, given)) : long_form);
}

}  // namespace

Verb profile_verb() {
  return {.name = "profile",
          .summary = "Find which stored genomes are in a mixed sample, and how abundant they are",
          .description =
              "A sample may be reads or an assembly. Each genome or plasmid that is found has its ANI to the organism "
              "in the sample, its coverage and its relative abundance.",
          .examples = {"kindb profile refs.kindb R1.fq.gz R2.fq.gz"},
          .parameters =
              {{"samples", Parameter::kPositionals, Operand::file("SAMPLE..."), std::string(kSourcesHelp)},
               {"min-ani", Parameter::kOption, Operand::text("ANI"),
                "Report only genomes with at least this ANI, written as 0.95 or 95. The default is 95."},
               {"all",
                Parameter::kFlag,
                {},
                "Judge each genome by itself, as mash screen does, even if a closer relative explains its k-mers."},
               {"unexplained",
                Parameter::kFlag,
                {},
                "End each sample with a row for the fraction of its bases that no genome explains."},
               {"wide", Parameter::kFlag, {}, "Print a row for each genome and a column for each sample."},
               {"measure", Parameter::kOption, Operand::one_of({kProfileMeasures.begin(), kProfileMeasures.end()}),
                "With --wide, show this value. The default is abundance."},
               {"with", Parameter::kOption, Operand::table(),
                "Show the columns of this table or view, such as a taxonomy, beside each genome."},
               {"among", Parameter::kOption, Operand::table(),
                "Look only for the genomes whose names or ids this table or view lists."},
               {"sample-type", Parameter::kOption, Operand::one_of({"auto", "reads", "assembly"}),
                "Say what the samples are. With auto (the default), kindb tells from their content."},
               name_from_parameter("sample"),
               sample_from_parameter(),
               {"paired",
                Parameter::kFlag,
                {},
                "Also pair the files of paired reads if they are FASTA. FASTQ files are paired by default."},
               {"unpaired", Parameter::kFlag, {}, "Take each file of paired reads as a sample of its own."},
               {"keep-going",
                Parameter::kFlag,
                {},
                "Report the samples that cannot be read, profile the rest, and then exit with status 1."},
               genomes_table_parameter()},
          .run = profile_samples};
}

}  // namespace kindb::shell
