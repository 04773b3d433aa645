// kindb screen host.kindb reads_R1.fq.gz reads_R2.fq.gz --unmatched clean_R1.fq.gz --unmatched-mates clean_R2.fq.gz
#include "shell/verbs/screen.h"

#include <fmt/format.h>

#include "engine/core/words.h"
#include "engine/io/file_version.h"
#include "shell/session/progress.h"
#include "sql/filters/split_plan.h"

namespace kindb::shell {
namespace {

void screen_reads(Session& session, const Given& given) {
  const std::string table = choose_table(session, given, "kmer_filter");
  const std::string arguments = screen_arguments(given, table) + given.conditions({"spare"});
  std::string outputs;
  bool reads_on_screen = false;
  for (const std::string name : {"matched", "unmatched"}) {
    for (const auto& [option, column] : {std::pair{name, name + "_to"}, {name + "-mates", name + "_mates_to"}}) {
      if (given.has(option)) outputs += fmt::format(" AND {} = {}", column, sql::quote_text(given.text(option)));
      reads_on_screen = reads_on_screen || given.text(option) == "-" || given.text(option) == "/dev/stdout";
    }
  }
  if (given.has("per-read") && !outputs.empty())
    throw InputError("--per-read writes no files of reads; run the two apart");
  if (given.has("per-read") && given.has("spare"))
    throw InputError("--per-read counts hits in one filter; for each read's best of several, use `kindb classify`");
  const Progress progress(session, bytes_on_disk(given, "reads"));
  if (given.has("per-read")) {
    session.print(
        "SELECT file, read, mate, length, kmers, hits, round(fraction, 4) AS fraction, matched FROM filter_screen "
        "WHERE " +
        arguments);
    return;
  }
  const bool to_directory =
      sql::names_directory(given.text("matched")) || sql::names_directory(given.text("unmatched"));
  const std::string summary = fmt::format(
      "SELECT {}reads, matched_reads, unmatched_reads, round(100.0 * matched_reads / reads, 3) AS matched_percent, "
      "bases, matched_bases, unmatched_bases, sample FROM filter_split WHERE {}{}",
      to_directory ? "file, " : "", arguments, outputs);
  if (!reads_on_screen || session.prints_to_file()) return static_cast<void>(session.print(summary));
  std::vector<std::pair<std::string, std::string>> lines;
  session.query(summary, [&](const sql::Statement& row) {
    lines.emplace_back(row[7].text(),
                       fmt::format("{} of {} matched", row[1].integer(), counted(row[0].integer(), "read")));
  });
  for (const auto& [sample, line] : lines) tell(lines.size() == 1 ? line : fmt::format("{}: {}", sample, line));
}

}  // namespace

std::string screen_arguments(const Given& given, std::string_view tables) {
  const std::vector<std::string>& sources = given.list("reads");
  if (sources.size() > 2) {
    throw InputError(
        "this takes one source of reads, and then one of their mates; for several samples, give a directory, a "
        "quoted glob or @sheet.csv");
  }
  return fmt::format("collection = {} AND source = {}{}{} AND sample_from = {}", sql::quote_text(tables),
                     sql::quote_text(sources[0]),
                     sources.size() == 2 ? " AND mates = " + sql::quote_text(sources[1]) : "",
                     given.conditions({"interleaved", "min-hits", "min-fraction"}),
                     sql::quote_text(given.text("sample-from", "file")));
}

std::vector<Parameter> with_read_parameters(std::vector<Parameter> parameters) {
  return joined(
      {std::move(parameters),
       {{"reads", Parameter::kPositionals, Operand::file("READS [MATES]"),
         "READS is a file, or - for standard input, and MATES is the second file of paired reads. For several samples, "
         "give a folder, a quoted pattern, @list.txt or @sheet.csv."},
        {"interleaved", Parameter::kOption, Operand::one_of({"1", "0"}),
         "Say whether both reads of a pair are in one file. By default, kindb tells from their names."},
        sample_from_parameter(),
        {"min-hits", Parameter::kOption, Operand::text("N"),
         "A read matches if at least N of its k-mers hit. By default, it needs more hits than chance explains."},
        {"min-fraction", Parameter::kOption, Operand::text("FRACTION"),
         "A read matches if at least this fraction of its k-mers hit."}}});
}

Verb screen_verb() {
  return {.name = "screen",
          .summary = "Count, remove or keep the reads that match a reference, such as a host",
          .description =
              "First make a filter of the reference's k-mers with kindb add --filter. This verb prints how many reads "
              "of each sample match it, and can write the matching reads and the others to separate files. A file is "
              "compressed if its suffix says so.",
          .examples = {"kindb screen host.kindb R1.fq.gz R2.fq.gz",
                       "kindb screen host.kindb R1.fq.gz R2.fq.gz --unmatched clean/"},
          .parameters = with_read_parameters(
              {{"unmatched", Parameter::kOption, Operand::file(),
                "Write the reads that do not match to this file, or to - for standard output. A folder, written with a "
                "final /, gets a file for each input file."},
               {"unmatched-mates", Parameter::kOption, Operand::file(),
                "Write the second read of each such pair to this file. By default it follows the first."},
               {"matched", Parameter::kOption, Operand::file(),
                "Write the reads that match, in the same way as --unmatched."},
               {"matched-mates", Parameter::kOption, Operand::file(),
                "Write the second read of each matching pair to this file."},
               {"table", Parameter::kList, Operand::table("kmer_filter"),
                "Use this filter, or several with commas between them. The default is the only one."},
               {"spare", Parameter::kList, Operand::table("kmer_filter"),
                "Do not let a read match if it fits this other filter at least as well."},
               {"per-read", Parameter::kFlag, {}, "Print a row for each read, with its number of k-mer hits."}}),
          .run = screen_reads};
}

}  // namespace kindb::shell
