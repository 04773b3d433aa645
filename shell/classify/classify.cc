// kindb classify refs.kindb reads/ --into sorted --plot report.svg
#include "shell/classify/classify.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <optional>

#include "engine/core/json.h"
#include "shell/plot/plot.h"
#include "shell/plot/read_report.h"
#include "shell/session/progress.h"
#include "shell/verbs/screen.h"
#include "sql/connection/arguments.h"

namespace kindb::shell {
namespace {

// Custom content: a bar for each sample.
std::string to_multiqc(const ReadReport& report) {
  std::string json =
      R"({"id": "kindb_classify", "section_name": "kindb classify", "plot_type": "bargraph",)"
      R"( "description": "The reads that each reference explains best, those that several explain equally, and the rest.",)"
      R"( "pconfig": {"id": "kindb_classify_plot", "title": "kindb: reads by reference", "ylab": "Reads"}, "data": {)";
  for (const ReadReport::Sample& sample : report.samples) {
    json += &sample == report.samples.data() ? "\n" : ",\n";
    append_json(json, sample.name);
    json += ": {";
    for (const ReadReport::Row& row : sample.rows) {
      if (&row != sample.rows.data()) json += ", ";
      append_json(json, row.reference);
      json += fmt::format(": {}", row.unique_reads);
    }
    json += '}';
  }
  return json + "}}\n";
}

// Each of hundreds of references has its files open at once. If the system refuses, opening them says so.
void allow_many_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void report_reads(Session& session, const Given& given) {
  std::string arguments = screen_arguments(given, given.text("table", "*"));
  const Progress progress(session, bytes_on_disk(given, "reads"));
  if (given.has("per-read")) {
    if (given.has("into") || given.has("plot") || given.has("multiqc"))
      throw InputError("--per-read writes no reads, plot or summary; run the two apart");
    session.print("SELECT file, read, mate, length, reference, shared_by FROM filter_classify WHERE " + arguments);
    return;
  }
  if (given.has("into")) {
    arguments += " AND reads_to = " + sql::quote_text(given.text("into"));
    allow_many_files();
  }
  std::optional<PlotFile> plot;
  if (given.has("plot")) plot.emplace(session, given.text("plot"));
  std::optional<OutputFile> multiqc;
  if (const std::string path = given.text("multiqc"); given.has("multiqc")) {
    if (!path.ends_with("_mqc.json"))
      sql::reject("--multiqc", path, "a name ending in _mqc.json, which MultiQC looks for");
    session.registry().connection->require_safe_to_overwrite(path);
    multiqc.emplace(path);
  }
  ReadReport report;
  session.print(
      fmt::format(
          "SELECT sample, reference, unique_reads, shared_reads, round(100.0 * unique_reads / sample_reads, 3) AS "
          "unique_percent, round(100.0 * shared_reads / sample_reads, 3) AS shared_percent, unique_bases, "
          "shared_bases FROM filter_report WHERE {} ORDER BY sample, reference IN ('ambiguous', 'none'), "
          "reference = 'none', unique_reads DESC, shared_reads DESC, reference",
          arguments),
      [&](const sql::Statement& row) { report.add(row); });
  if (multiqc) multiqc->write(to_multiqc(report));
  if (plot) plot->draw(report);
  if (multiqc) multiqc->publish();
}

}  // namespace

Verb classify_verb() {
  return {
      .name = "classify",
      .summary = "Find which of several references each read came from, and count or sort the reads",
      .description =
          "First make a filter for each reference with kindb add --filter. This verb prints, for each sample, how many "
          "reads each reference explains best, how many several explain equally well, and how many match none.",
      .examples = {"kindb classify host.kindb R1.fq.gz R2.fq.gz --into sorted --plot report.svg"},
      .parameters = with_read_parameters(
          {{"table", Parameter::kList, Operand::table("kmer_filter"),
            "Use only these filters, with commas between them. A * in a name stands for any letters."},
           {"into", Parameter::kOption, Operand::folder(),
            "Write the reads to this folder, with a folder inside it for each reference."},
           {"plot", Parameter::kOption, Operand::file(), "Draw the report in this .svg or .html file."},
           {"multiqc", Parameter::kOption, Operand::file(),
            "Write the report for MultiQC to this file, whose name must end in _mqc.json."},
           {"per-read", Parameter::kFlag, {}, "Print a row for each read, with its reference."}}),
      .run = report_reads};
}

}  // namespace kindb::shell
