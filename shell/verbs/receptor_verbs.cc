// kindb neighbors | overlap | clones, on a catalogue or straight on files
#include <fmt/format.h>

#include <filesystem>

#include "engine/core/words.h"
#include "shell/verbs/receptor_tables.h"
#include "sql/catalogue/collection.h"

namespace kindb::shell {
namespace {

void refuse_table_against_files(Session& session, const Given& given) {
  const std::string other = given.text("other");
  if (given.has("files") ? is_catalogue(other) : std::filesystem::exists(other) && !has_table(session, other)) {
    throw InputError(
        "--other compares two tables of a database, or two sources of files; `kindb add --receptors` puts files in a "
        "table");
  }
}

// The FROM and WHERE of a function such as receptor_pairs, or of its twin for files, with the input alone.
std::string from_input(Session& session, const Given& given, std::string_view function) {
  if (given.has("files") && given.has("table")) throw InputError("--table needs a database, not files");
  const std::string reading = file_conditions(given);
  if (given.has("files"))
    return fmt::format("FROM repertoire_{} WHERE source IN ({}){}", function, given.quoted("files"), reading);
  return fmt::format("FROM receptor_{} WHERE collection = {}", function,
                     sql::quote_text(choose_table(session, given, "receptors")));
}

// The same with a search's options.
std::string from_receptors(Session& session, const Given& given, std::string_view function, TablesFromFiles& tables) {
  refuse_table_against_files(session, given);
  return from_input(session, given, function) + nearness_conditions(given) + given.conditions({"other", "measure"}) +
         tables.germline_conditions(given);
}

std::string annotation_columns(Session& session, const Given& given) {
  if (!given.has("annotate")) return "";
  if (given.has("files")) return ", a_repertoire, b_repertoire";
  const std::string table = given.has("other") ? given.text("other") : choose_table(session, given, "receptors");
  return fmt::format(", a_repertoire, b_repertoire, (SELECT extra FROM {} WHERE id = b_id) AS b_extra",
                     sql::resolve_table(*session.registry().connection, table));
}

void list_neighbors(Session& session, const Given& given) {
  if (given.has("annotate") && (given.has("count") || given.has("clusters")))
    throw InputError("--annotate excludes --count and --clusters");
  if (given.has("clusters") && (given.has("count") || given.has("other")))
    throw InputError("--clusters excludes --count and --other");
  TablesFromFiles tables(session);
  const bool paired = pairs_chains(given);
  if (given.has("count")) {
    const auto pairs = session.value("SELECT sum(pairs) " + from_receptors(session, given, "pair_counts", tables));
    session.write(fmt::format("{}\n", pairs.integer()));
  } else if (given.has("clusters")) {
    session.print(fmt::format("SELECT id, cdr3, cluster, size{} {}",
                              paired ? ", cell_repertoire, cell_name, alpha_cdr3" : "",
                              from_receptors(session, given, "clusters", tables)));
  } else {
    const std::string from = from_receptors(session, given, "pairs", tables);
    const char* of_cells = ", a_cell, b_cell, a_alpha_cdr3, b_alpha_cdr3, alpha_distance, beta_distance";
    session.print(fmt::format("SELECT a_id, b_id, distance, a_cdr3, b_cdr3{}{} {} ORDER BY a_id, b_id",
                              paired ? of_cells : "", annotation_columns(session, given), from));
  }
}

// CompAIRR's layout: a header of "#" and the names, then a row for each repertoire.
void print_overlap(Session& session, const Given& given) {
  TablesFromFiles tables(session);
  const std::string from = from_receptors(session, given, "overlap", tables);
  if (given.has("long") || session.mode() == Mode::kJson)
    return static_cast<void>(session.print("SELECT a, b, score " + from));
  const char separator = session.mode() == Mode::kCsv ? ',' : '\t';
  const auto cell = [&](sql::Value name) {
    std::string text;
    if (separator == ',') {
      append_csv(text, name.text());
    } else {  // no formula for a spreadsheet
      text = (name.text().find_first_of("=+-@") == 0 ? "'" : "") + printable(name.text());
    }
    return text;
  };
  std::string header = "#", rows;
  std::optional<std::string> row_name;
  size_t row_count = 0;
  session.query("SELECT a, b, score " + from, [&](const sql::Statement& row) {
    if (row_name != row[0].text()) {
      row_name = row[0].text();
      rows += '\n' + cell(row[0]);
      ++row_count;
    }
    if (row_count == 1) header += separator + cell(row[1]);
    rows += separator;
    rows +=
        row[2].type() == sql::Value::Type::kReal ? fmt::format("{:.10g}", row[2].real()) : std::string(row[2].text());
  });
  session.write(header + rows + '\n');
}

void list_clones(Session& session, const Given& given) {
  if (!given.has("threshold"))
    throw InputError("clones needs a --threshold, such as 0.15; `kindb plot --nearest` shows where it lies");
  const std::string options = given.conditions({"threshold", "among", "one-donor"});
  std::string query = "SELECT * " + from_input(session, given, "clones") + options;
  TablesFromFiles tables(session);
  if (given.has("annotate")) {
    const std::string table =
        given.has("files") ? tables.receptors("sample", given) : choose_table(session, given, "receptors");
    std::set<std::string> own{"id", "clone", "size",     "nearest", "repertoire", "cell",
                              "v",  "j",     "junction", "cdr3",    "count"};
    query = fmt::format(
        "SELECT c.*, r.cdr3, r.count{} FROM receptor_clones c CROSS JOIN {} r ON r.id = c.id WHERE collection = {}{}",
        extra_columns(session, table, "r", std::move(own), "file_"), stored_rows_of(session, table),
        sql::quote_text(table), options);
  }
  size_t clones = 0;
  size_t rows_in_clones = 0;
  session.print(query, [&](const sql::Statement& row) {
    clones = std::max(clones, static_cast<size_t>(row[1].integer()));
    rows_in_clones += row[1].is_null() ? 0 : 1;
  });
  tell(fmt::format("{} in {}", counted(rows_in_clones, "receptor"), counted(clones, "clone")));
}

}  // namespace

Parameter columns_parameter() {
  return {"columns", Parameter::kList, Operand::text("ROLE=NAME"),
          "In repertoire files, use the column NAME as cdr3, v, j, count, cell, repertoire, locus, junction or donor. "
          "By default, kindb finds the columns itself."};
}

Parameter encoding_parameter() {
  return {"encoding", Parameter::kOption, Operand::text("NAME"),
          "Read repertoire files in this encoding, such as windows-1252. The default is UTF-8."};
}

std::vector<Parameter> receptor_distance_parameters() {
  return {{"metric", Parameter::kOption, Operand::one_of({"levenshtein", "hamming", "tcrdist"}),
           "Compare CDR3s by all edits (levenshtein, the default), by substitutions only (hamming) or by TCRdist."},
          {"chains", Parameter::kOption, Operand::one_of({"single", "paired"}),
           "Compare single chains (the default), or cells by both of their chains."},
          {"genes", Parameter::kOption, Operand::one_of({"ignore", "v", "vj"}),
           "Require the same V gene, or the same V and J genes. By default, genes are ignored."},
          {"germline", Parameter::kOption, Operand::table_or_file(),
           "For TCRdist, also compare the V genes' CDR loops, from this table or from tcrdist3's gene file."},
          {"organism", Parameter::kOption, Operand::text("NAME"),
           "With --germline, use the genes of this organism, such as human."}};
}

std::vector<std::string> overlap_measures() {
  return {"product", "pairs", "min", "max", "mean", "jaccard", "morisita_horn", "set_jaccard"};
}

std::vector<Verb> receptor_verbs() {
  using Parameters = std::vector<Parameter>;
  const Parameters input{{"files", Parameter::kPositionals, Operand::file("SOURCE..."),
                          "Each is a repertoire file, a folder, a quoted pattern, @list.txt for a list of these, or - "
                          "for standard input."},
                         {"table", Parameter::kOption, Operand::table("receptors"),
                          "Use this table of the database's receptors. The default is the only one."},
                         {"among", Parameter::kOption, Operand::table(),
                          "Use only the receptors whose ids or repertoires this table or view lists."},
                         name_from_parameter("repertoire"),
                         columns_parameter(),
                         encoding_parameter(),
                         {"keep-going",
                          Parameter::kFlag,
                          {},
                          "Report the files that cannot be read, use the rest, and then exit with status 1."}};
  const Parameters nearness =
      joined({{{"distance", Parameter::kOption, Operand::text("N"),
                "Let two receptors match if they are at most this far apart. That is 0 to 3 edits (1 by default), or a "
                "TCRdist of up to 500 (24 for each chain by default)."}},
              receptor_distance_parameters()});
  const Parameters other{
      {"other", Parameter::kOption, Operand::table_or_file("receptors"),
       "Compare the receptors with those of this other table or source, instead of with each other."},
      {"other-among", Parameter::kOption, Operand::table(), "Do as --among does, for the receptors of --other."}};
  return {
      {.name = "neighbors",
       .summary = "List, count or cluster the immune receptors that are alike",
       .description = "By default, this lists each pair of receptors whose CDR3s differ by at most one edit. It reads "
                      "either a database or repertoire files.",
       .examples = {"kindb neighbors repertoires/ --distance 2 --count", "kindb neighbors tcr.kindb --metric tcrdist"},
       .parameters = joined(
           {{{"count", Parameter::kFlag, {}, "Print only the number of pairs."},
             {"clusters", Parameter::kFlag, {}, "Print each receptor's single-linkage cluster instead of the pairs."},
             {"annotate",
              Parameter::kFlag,
              {},
              "Also show each pair's repertoires and, from a database, the other columns of its second receptor."}},
            nearness,
            other,
            input}),
       .run = list_neighbors,
       .catalogue_optional = true},
      {.name = "overlap",
       .summary = "Measure how much each pair of repertoires overlaps",
       .description = "The result is a matrix in CompAIRR's layout. It reads either a database or repertoire files.",
       .examples = {"kindb overlap repertoires/ --measure morisita_horn"},
       .parameters =
           joined({{{"measure", Parameter::kOption, Operand::one_of(overlap_measures()),
                     "Score the overlap in this way. The default, product, sums the products of matching receptors' "
                     "counts. The Jaccard and Morisita-Horn indexes use distance 0."},
                    {"long", Parameter::kFlag, {}, "Print a row for each pair of repertoires instead of a matrix."}},
                   nearness,
                   other,
                   input}),
       .run = print_overlap,
       .catalogue_optional = true},
      {.name = "annotate",
       .summary = "Look a sample's immune receptors up in a reference, such as VDJdb",
       .description = "Each match is listed with all of the reference's columns, nearest first. The sample and the "
                      "reference may be files, or tables of a database.",
       .examples = {"kindb annotate filtered_contig_annotations.csv --reference vdjdb.txt --chains paired"},
       .parameters =
           joined({{{"reference", Parameter::kOption, Operand::table_or_file("receptors"),
                     "Look the sample up in this table or file of known receptors."},
                    {"only", Parameter::kOption, Operand::text("COLUMN=VALUE"),
                     "Use only the reference's rows that have this value, such as species=HomoSapiens."},
                    {"other-among", Parameter::kOption, Operand::table(), "Do as --among does, for the reference."}},
                   nearness,
                   input}),
       .run = annotate_receptors,
       .catalogue_optional = true,
       .takes_catalogue_and_files = true},
      {.name = "clones",
       .summary = "Group each donor's B-cell receptors into clones",
       .description = "Receptors are linked if they have the same V and J genes, and junctions of the same length that "
                      "differ in few enough bases. It reads either a database or repertoire files.",
       .examples = {"kindb clones heavy_chains.tsv --threshold 0.15"},
       .parameters =
           joined({{{"threshold", Parameter::kOption, Operand::text("FRACTION"),
                     "Let this fraction of a junction's bases differ. It is required, and kindb plot --nearest helps "
                     "to choose it."},
                    {"one-donor", Parameter::kFlag, {}, "Take all the repertoires as coming from one donor."},
                    {"annotate", Parameter::kFlag, {}, "Also show each row's other columns, such as sequence_id."}},
                   input}),
       .run = list_clones,
       .catalogue_optional = true}};
}

}  // namespace kindb::shell
