#include "shell/verbs/add.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/core/words.h"
#include "shell/session/progress.h"
#include "sql/catalogue/collection.h"

namespace kindb::shell {
namespace {

// An option of another kind of collection would do nothing, which is an error, not something to ignore.
void add_to_collection(Session& session, const Given& given) {
  const std::string kind = given.has("filter") ? "filter" : given.has("receptors") ? "receptors" : "genomes";
  const std::string_view known =
      kind == "filter" ? " sources filter replace keep-going k s m hashes fpr capacity alphabet without per-record "
      : kind == "receptors" ? " sources receptors name-from replace keep-going columns encoding "
                            : " sources name-from per-record paired sample-from min-count table replace keep-going k "
                              "buckets exponent hash seed blacklist index like store-sequences ";
  for (const auto& [name, values] : given.values) {
    if (!values.empty() && known.find(' ' + name + ' ') == std::string_view::npos)
      throw InputError(
          fmt::format("--{} does not apply when adding to {}", name, kind == "filter" ? "a filter" : kind));
  }
  (kind == "filter" ? add_to_filter : kind == "receptors" ? add_to_receptors : add_to_genomes)(session, given);
}

}  // namespace

sql::SourceRequest source_request(Session& session, const Given& given, std::string_view sources, SourceKind kind) {
  sql::SourceRequest request = sql::source_options([&](std::string_view column) {
    std::string flag(column);
    std::ranges::replace(flag, '_', '-');
    return given.has(flag) ? session.db().value("SELECT ?", given.text(flag)) : sql::OwnedValue();
  });
  request.sources = given.list(sources);
  request.kind = kind;
  return request;
}

std::optional<std::string> fault_to_skip(const Given& given, const std::function<void()>& add) try {
  add();
  return std::nullopt;
} catch (const InputError& error) {
  if (!given.has("keep-going")) throw;
  return error.what();
} catch (const sql::SqlError& error) {
  const bool of_input = error.code() == sql::SqlError::kError || error.code() == sql::SqlError::kConstraint;
  if (!given.has("keep-going") || !of_input) throw;
  return error.what();
}

void Adder::run(SourceKind kind) {
  kind_ = kind;
  const sql::SourceRequest request = source_request(session_, given_, "sources", kind);
  session_.query_by(fmt::format("SELECT * FROM source_files WHERE source IN ({})", given_.quoted("sources")),
                    [&] { files_ = sql::list_files(*session_.registry().connection, request); });

  // A new table is committed with its first files, so that a command that fails at once leaves nothing behind.
  transaction_ = session_.transaction();
  files_table_ = open_table();
  stored_.emplace(session_.db(), files_table_, files_);
  std::vector<Sample> fresh;
  double bytes = 0;
  for (const Sample& file : files_) {
    if (stored_->state_of(file) == sql::FileState::kKnown) continue;
    fresh.push_back(file);
    bytes += static_cast<double>(file.bytes);
  }
  if (fresh.empty() || request.keep_going) {
    session_.commit();
    transaction_.reset();
  }
  {
    const Progress progress(session_, bytes);
    for (std::span<const Sample> rest = fresh; !rest.empty();) {
      size_t size = batch_size(rest);
      if (request.keep_going) {
        // A batch that fails is read again, so a pipe must have one to itself.
        const auto pipe = std::ranges::find_if(rest.first(size), [](const Sample& file) { return !file.stamp; });
        size = std::max<size_t>(pipe - rest.begin(), 1);
      }
      add_or_report(rest.first(size));
      rest = rest.subspan(size);
    }
  }
  const size_t known = files_.size() - fresh.size() + added_.known_files;
  tell(summary(added_) + (known != 0 ? fmt::format("; {} already there", counted(known, "file")) : ""));
  finish();
}

// A bad file fails its batch, which is then halved until that file stands alone.
void Adder::add_or_report(std::span<const Sample> files) {
  const auto fault = fault_to_skip(given_, [&] {
    while (!files.empty()) {
      const auto transaction = transaction_.use_count() != 0 ? std::move(transaction_) : session_.transaction();
      const Added added = add(files);
      session_.commit();
      added_.files += added.files - added.known_files;
      added_.rows += added.rows;
      added_.known_files += added.known_files;
      files = files.subspan(added.files);
    }
  });
  if (!fault) return;
  if (files.size() == 1) return session_.report_skipped(*fault);
  add_or_report(files.first(files.size() / 2));
  add_or_report(files.subspan(files.size() / 2));
}

sql::FileState Adder::recognise(const Sample& file, const sql::StoredFiles& stored) {
  const sql::FileState state = stored.state_of(file);
  if (state == sql::FileState::kKnown) return state;
  for (const std::string& path : stored.earlier_paths(file)) {
    if (!has_content_of(file, path)) continue;
    record_move(path, file);
    return sql::FileState::kKnown;
  }
  if (state == sql::FileState::kChanged) require_replace(file);
  return state;
}

void Adder::record_move(const std::string& stored_path, const Sample& file) {
  session_.query(fmt::format("UPDATE {} SET path = {}, file_stamp = {} WHERE {}", files_table_,
                             sql::quote_text(file.path), sql::quote_text(file.stamp.value_or("")),
                             entry_is_of(stored_path)));
}

void Adder::require_replace(const Sample& file) const {
  if (!given_.has("replace")) throw InputError(sql::changed_since_added(file, name_));
}

std::vector<std::string> Adder::table_options(std::span<const char* const> names) const {
  std::vector<std::string> options;
  for (const char* name : names) {
    if (given_.has(name)) options.push_back(fmt::format("{}={}", name, sql::quote_text(given_.text(name))));
  }
  return options;
}

void Adder::create_table(std::string_view kind, const std::vector<std::string>& options) {
  session_.query(
      fmt::format("CREATE VIRTUAL TABLE IF NOT EXISTS {} USING {}({})", table_, kind, fmt::join(options, ", ")));
  // kindb_tables would open every table, for each of a panel's hundreds.
  try {
    const sql::OpenCollection table(*session_.registry().connection, "main." + name_, kind);
  } catch (const InputError&) {
    if (session_.db().value("SELECT kind FROM kindb_tables WHERE name = ? COLLATE NOCASE", name_).text() == kind) throw;
    throw InputError(fmt::format("{} exists, and is not a {} table", name_, kind));
  }
}

Verb add_verb() {
  return {
      .name = "add",
      .summary = "Add genomes, references for screening reads, or immune receptors to a database",
      .description =
          "By default, each file is sketched as one genome. The database is created if it does not exist. Files that "
          "are already in it are skipped, so you can run the same command again to resume, or to pick up new files.",
      .examples = {"kindb add refs.kindb genomes/", "kindb add host.kindb --filter host chm13.fa.gz",
                   "kindb add tcr.kindb --receptors tcr repertoires/"},
      .parameters = joined(
          {with_source_parameters(
               {genomes_table_parameter(),
                {"filter", Parameter::kOption, Operand::table("kmer_filter"),
                 "Add the files' k-mers to this filter, for screen and classify. The name '*' makes a filter for each "
                 "file, or with --per-record for each record."},
                {"receptors", Parameter::kOption, Operand::table("receptors"),
                 "Read the files as repertoires, and add them to this table of receptors."},
                {"replace",
                 Parameter::kFlag,
                 {},
                 "If a file has changed since it was added, replace its old version. Otherwise that is an error."},
                {"keep-going",
                 Parameter::kFlag,
                 {},
                 "Report the files that cannot be read, add the rest, and then exit with status 1."},
                {"store-sequences",
                 Parameter::kFlag,
                 {},
                 "Also keep the genomes' sequences in the database, so that they can be aligned without their "
                 "files."}}),
           {columns_parameter(),
            encoding_parameter(),
            {"k", Parameter::kOption, Operand::text("N"),
             "For a new table, set the k-mer length, up to 31. The default is 25 for genomes, 31 for a DNA filter and "
             "12 for a protein filter."},
            {"buckets", Parameter::kOption, Operand::text("N"),
             "For a new table of genomes, set the sketch size, a power of two from 256 to 8192. The default is 2048."},
            {"exponent", Parameter::kOption, Operand::one_of({"5", "6"}),
             "For a new table of genomes, give the exponent of each stored hash value 5 bits (the default) or 6."},
            {"hash", Parameter::kOption, Operand::one_of({"splitmix", "bbtools"}),
             "For a new table of genomes, hash k-mers as cuDDL does (splitmix, the default) or as BBTools does."},
            {"seed", Parameter::kOption, Operand::text("N"),
             "For a new table of genomes, set the seed of the hash function."},
            {"blacklist", Parameter::kOption, Operand::file(),
             "For a new table of genomes, ignore the k-mers in this file."},
            {"index", Parameter::kOption, Operand::one_of({"auto", "dense", "sparse", "none"}),
             "For a new table of genomes, choose the layout of the search index. This changes speed and size, but "
             "never results. The default is auto."},
            {"like", Parameter::kOption, Operand::table_or_file("genomes"),
             "For a new table of genomes, copy the options of this table or sketch file."},
            {"without", Parameter::kOption, Operand::file("SOURCE"),
             "For a new filter, leave out the k-mers that also occur in this source."},
            {"fpr", Parameter::kOption, Operand::text("FRACTION"),
             "For a new filter, set the highest false-positive rate for each k-mer. The default is 0.001."},
            {"capacity", Parameter::kOption, Operand::text("N"),
             "For a new filter that will grow, make room for this many distinct k-mers, such as 3e9."},
            {"alphabet", Parameter::kOption, Operand::one_of({"dna", "protein"}),
             "For a new filter, say what it holds. The default is dna."},
            {"s", Parameter::kOption, Operand::text("N"),
             "For a new filter, set the length of the s-mers, the shorter words in which it stores k-mers. For DNA the "
             "default is k - 3."},
            {"m", Parameter::kOption, Operand::text("N"),
             "For a new filter, set the minimizer length. With the other defaults it is 19."},
            {"hashes", Parameter::kOption, Operand::one_of({"4", "8", "12", "16"}),
             "For a new filter, set 4 (the default), 8, 12 or 16 bits for each s-mer."}}}),
      .run = add_to_collection,
      .creates_catalogue = true};
}

}  // namespace kindb::shell
