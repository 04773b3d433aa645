// A verb does a common job by running SQL, as `kindb VERB FILE ...` or as `.VERB ...`.
#pragma once

#include <optional>

#include "shell/session/session.h"

namespace kindb::shell {

// A verb's arguments as they were typed, by name. SQL checks the values.
class Given {
 public:
  std::map<std::string, std::vector<std::string>, std::less<>> values;

  [[nodiscard]] bool has(std::string_view name) const { return !list(name).empty(); }
  [[nodiscard]] const std::vector<std::string>& list(std::string_view name) const;
  [[nodiscard]] std::string text(std::string_view name, std::string_view otherwise = "") const;
  // Whether an option's value, a list separated by commas, holds `word` in any letter case.
  [[nodiscard]] bool mentions(std::string_view name, std::string_view word) const;
  // Takes 0.95, 95 or 95%, and gives the fraction as it would be typed. Throws InputError for anything else.
  [[nodiscard]] std::string fraction(const std::string& name, std::string_view otherwise = "") const;
  // As SQL strings; a list is separated by commas.
  [[nodiscard]] std::string quoted(std::string_view name) const;
  // " AND column = 'value'" for each of these options that was given. A column is named as its option is, with _ for -.
  [[nodiscard]] std::string conditions(std::initializer_list<std::string_view> names) const;
};

// What a parameter's value is, so that the help can name it and Tab can complete it. SQL checks the value itself.
struct Operand {
  enum Paths : uint8_t { kNoPaths, kFiles, kFolders };
  static constexpr std::string_view kAnyTable = "any";

  static Operand text(std::string label) { return {.label = std::move(label)}; }
  static Operand file(std::string label = "FILE") { return {.label = std::move(label), .paths = kFiles}; }
  static Operand folder() { return {.label = "FOLDER", .paths = kFolders}; }
  static Operand table(std::string_view kind = kAnyTable) { return {.label = "TABLE", .table_kind = kind}; }
  static Operand table_or_file(std::string_view kind = kAnyTable) {
    return {.label = "TABLE|FILE", .paths = kFiles, .table_kind = kind};
  }
  static Operand one_of(std::vector<std::string> words) { return {.label = "NAME", .choices = std::move(words)}; }

  std::string label = {};  // the N of --top N
  std::vector<std::string> choices = {};
  Paths paths = kNoPaths;
  std::string_view table_kind = {};  // as kindb_tables gives it, or kAnyTable; empty if the value is no table
  bool names_stored_rows = false;    // genomes or repertoires
};

struct Parameter {
  // A list has a plural name. Its flag may also be singular and repeated, and its values are joined by commas.
  enum Kind : uint8_t { kPositional, kPositionals, kOption, kList, kFlag };

  [[nodiscard]] bool is_positional() const { return kind == kPositional || kind == kPositionals; }

  std::string name;  // without dashes
  Kind kind;
  Operand operand;
  std::string help;  // whole sentences
};

// The help, the manual page and completion are all made from this.
struct Verb {
  std::string name;
  std::string summary;      // one line, with no full stop
  std::string description;  // whole sentences that follow the summary
  std::vector<std::string> examples;
  std::vector<Parameter> parameters;
  std::function<void(Session&, const Given&)> run;
  bool creates_catalogue = false;
  bool catalogue_optional = false;         // its positional arguments are a catalogue, or else files to work on
  bool takes_catalogue_and_files = false;  // or both
};

inline constexpr std::string_view kSourcesHelp =
    "Each is a file, a folder, a quoted pattern such as '*.fna', @list.txt for a list of these, @sheet.csv for a "
    "sample sheet, or - for standard input.";

// Followed by the sources and the options for reading them.
[[nodiscard]] std::vector<Parameter> with_source_parameters(std::vector<Parameter> parameters);

// Options that several verbs share. `named` is what a file gives its name to, such as "genome".
[[nodiscard]] Parameter name_from_parameter(std::string_view named);
[[nodiscard]] Parameter sample_from_parameter();
[[nodiscard]] Parameter genomes_table_parameter();
[[nodiscard]] Parameter sketch_only_parameter();
// --columns and --encoding, for the verbs that read repertoire files.
[[nodiscard]] Parameter columns_parameter();
[[nodiscard]] Parameter encoding_parameter();
// --metric, --chains, --genes, --germline and --organism.
[[nodiscard]] std::vector<Parameter> receptor_distance_parameters();
[[nodiscard]] std::vector<std::string> overlap_measures();

[[nodiscard]] std::vector<Parameter> joined(std::initializer_list<std::vector<Parameter>> groups);

// Of the files that this parameter names, as far as that is known.
[[nodiscard]] double bytes_on_disk(const Given& given, std::string_view parameter);

[[nodiscard]] Verb add_verb();
[[nodiscard]] Verb profile_verb();
[[nodiscard]] Verb screen_verb();
[[nodiscard]] std::vector<Verb> receptor_verbs();
[[nodiscard]] Verb merge_verb();
[[nodiscard]] std::vector<Verb> content_verbs();
[[nodiscard]] std::vector<Verb> genome_verbs();
[[nodiscard]] std::vector<Verb> upkeep_verbs();

[[nodiscard]] bool is_catalogue(const std::string& path);
[[nodiscard]] bool has_table(Session& session, const std::string& name);

// The table that --table names; else the catalogue's only table of this kind; else the one named as the kind is.
// Gives nothing if there is no table of this kind, and throws InputError if it cannot choose among several.
[[nodiscard]] std::optional<std::string> find_table(Session& session, const Given& given, std::string_view kind);
// The same, but throws InputError if there is none.
[[nodiscard]] std::string choose_table(Session& session, const Given& given, std::string_view kind);

}  // namespace kindb::shell
