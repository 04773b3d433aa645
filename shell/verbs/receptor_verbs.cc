// kindb neighbors | overlap, on a catalogue or straight on files
#include <fmt/format.h>

#include <filesystem>

#include "shell/verbs/verb.h"
#include "sql/catalogue/collection.h"

namespace kindb::shell {
namespace {

void refuse_table_against_files(Session& session, const Given& given) {
  const std::string other = given.text("other");
  if (given.has("files") ? is_catalogue(other) : std::filesystem::exists(other) && !has_table(session, other)) {
    throw InputError(
        "--other compares two tables of a catalogue, or two sources of files; `kindb add --receptors` puts files in a "
        "table");
  }
}

// The FROM and WHERE of a function such as receptor_pairs, or of its twin for files.
std::string from_receptors(Session& session, const Given& given, std::string_view function) {
  const std::string measure = sql::lower_case(given.text("measure"));
  const char* usual_distance = measure == "jaccard" || measure == "morisita_horn" ? "0" : "1";
  const std::string options = fmt::format(
      " AND max_distance = {}{}", sql::quote_text(given.text("distance", usual_distance)),
      given.conditions({"other", "metric", "genes", "measure", "name-from", "columns", "encoding", "keep-going"}));
  refuse_table_against_files(session, given);
  if (given.has("files") && given.has("table")) throw InputError("--table needs a catalogue, not files");
  for (const char* flag : {"name-from", "columns", "encoding", "keep-going"}) {
    if (!given.has("files") && given.has(flag))
      throw InputError(fmt::format("--{} needs files, not a catalogue", flag));
  }
  if (given.has("files"))
    return fmt::format("FROM repertoire_{} WHERE source IN ({}){}", function, given.quoted("files"), options);
  return fmt::format("FROM receptor_{} WHERE collection = {}{}", function,
                     sql::quote_text(choose_table(session, given, "receptors")), options);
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
  if (given.has("count")) {
    const auto pairs = session.value("SELECT sum(pairs) " + from_receptors(session, given, "pair_counts"));
    session.write(fmt::format("{}\n", pairs.integer()));
  } else if (given.has("clusters")) {
    session.print("SELECT id, cdr3, cluster, size " + from_receptors(session, given, "clusters"));
  } else {
    const std::string from = from_receptors(session, given, "pairs");
    session.print(fmt::format("SELECT a_id, b_id, distance, a_cdr3, b_cdr3{} {} ORDER BY a_id, b_id",
                              annotation_columns(session, given), from));
  }
}

// CompAIRR's layout: a header of "#" and the names, then a row for each repertoire.
void print_overlap(Session& session, const Given& given) {
  const std::string from = from_receptors(session, given, "overlap");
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

}  // namespace

Parameter columns_parameter() {
  return {"columns", Parameter::kList,
          "For repertoire files: ROLE=NAME uses that column as cdr3, v, j, count, cell, repertoire or locus"};
}

std::vector<Verb> receptor_verbs() {
  const auto with_nearness = [](std::vector<Parameter> parameters) {
    parameters.insert(parameters.begin(),
                      {{"files", Parameter::kPositionals,
                        "a catalogue, or else repertoire files, directories, globs, - or @list.txt"},
                       {"distance", Parameter::kOption, "The most edits, 0 to 3 (default 1)"},
                       {"metric", Parameter::kOption, "levenshtein (default) or hamming"},
                       {"genes", Parameter::kOption, "Those that must match: ignore (default), v or vj"},
                       {"other", Parameter::kOption, "Compare with this table or source, not within the first"}});
    parameters.insert(
        parameters.end(),
        {{"table", Parameter::kOption, "For a catalogue: the table (default: the only one)"},
         {"name-from", Parameter::kOption, "For files: name each repertoire by its file (default), folder or path"},
         columns_parameter(),
         {"encoding", Parameter::kOption, "For files: the text's encoding, such as windows-1252 (default UTF-8)"},
         {"keep-going", Parameter::kFlag, "For files: list the bad ones and use the rest, then exit non-zero"}});
    return parameters;
  };
  return {
      {.name = "neighbors",
       .summary = "List, count or cluster the CDR3s within a few edits of each other",
       .example = "kindb neighbors cdr3.txt --distance 2 --count",
       .parameters = with_nearness({{"count", Parameter::kFlag, "Print only the number of pairs"},
                                    {"clusters", Parameter::kFlag, "Print each receptor's single-linkage cluster"},
                                    {"annotate", Parameter::kFlag,
                                     "Add each pair's repertoires and, from a catalogue, the second's other columns"}}),
       .run = list_neighbors,
       .catalogue_optional = true},
      {.name = "overlap",
       .summary = "Print the overlap of each two repertoires, as a matrix",
       .example = "kindb overlap samples/ --distance 0 --measure morisita_horn",
       .parameters = with_nearness({{"measure", Parameter::kOption,
                                     "product (default), pairs, min, max, mean; at distance 0 jaccard, morisita_horn"},
                                    {"long", Parameter::kFlag, "Print a row for each two repertoires instead"}}),
       .run = print_overlap,
       .catalogue_optional = true}};
}

}  // namespace kindb::shell
