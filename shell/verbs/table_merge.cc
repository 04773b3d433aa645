#include "shell/verbs/table_merge.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "engine/core/words.h"
#include "engine/io/sources.h"
#include "shell/verbs/verb.h"
#include "sql/genomes/stored_sequences.h"
#include "sql/genomes/taxonomy.h"
#include "sql/receptors/origins.h"

namespace kindb::shell {
namespace {

// Merges one table. "Theirs" is the attached catalogue's table, and "ours" the main one's.
class TableMerger {
 public:
  explicit TableMerger(const TableMerge& job)
      : job_(job),
        session_(job.session),
        db_(session_.db()),
        theirs_(their_table("")),
        ours_(our_table("")),
        exists_(has_table(session_, job.new_name)) {}

  std::string run() {
    const sql::OwnedValue our_kind = db_.value(
        "SELECT coalesce((SELECT kind FROM kindb_tables WHERE name = t.name), type) FROM pragma_table_list(?) t WHERE "
        "schema = 'main'",
        job_.new_name);
    if (exists_ && our_kind.text() != job_.kind)
      throw MergeObstacle("the two databases use this name for different kinds of table");
    if (job_.kind == "genomes") return merge_genomes();
    if (job_.kind == "kmer_filter") return merge_filter();
    if (job_.kind == "receptors") return merge_receptors();
    return merge_users_table();
  }

 private:
  using Names = std::vector<std::string>;

  std::string merge_genomes() {
    if (exists_) {
      require_same_options("'index', 'blacklist_name', 'blacklist_kmers'");
      refuse_if_any("genomes of one name differ",
                    fmt::format("SELECT t.name FROM {} t CROSS JOIN {} o ON o.name = t.name WHERE o.sketch != t.sketch",
                                theirs_, ours_));
    } else {
      create_collection("like=" + sql::quote_text(job_.schema + '.' + job_.name));
    }
    const int64_t shift = id_shift();
    const int64_t added = insert(
        fmt::format("INSERT INTO {}(id, name, path, file_stamp, sketch) SELECT id + {}, name, path, file_stamp, sketch "
                    "FROM {} WHERE name NOT IN (SELECT name FROM {})",
                    ours_, shift, theirs_, our_table("_rows")));
    merge_sequences();
    return outcome(added, "genome", shift);
  }

  // Genomes of one name have one sketch by now.
  void merge_sequences() {
    sql::Connection& connection = *session_.registry().connection;
    const sql::OpenGenomes theirs(connection, job_.schema + '.' + job_.name);
    sql::StoredSequences source(*theirs);
    if (!source.has_any()) return;
    const sql::OpenGenomes ours(connection, "main." + job_.new_name);
    sql::StoredSequences target(*ours);
    sql::Statement ids = db_.prepare(
        fmt::format("SELECT t.id, o.id FROM {} t JOIN {} o USING (name)", their_table("_rows"), our_table("_rows")));
    while (ids.step()) {
      session_.poll();
      if (source.has(ids[0].integer()) && !target.has(ids[1].integer()))
        target.write(ids[1].integer(), source.read(ids[0].integer()));
    }
  }

  // A filter's bits cannot be told apart by row. So it is copied whole, or else its missing rows are read again.
  std::string merge_filter() {
    if (!exists_) {
      create_collection(join(session_.texts(fmt::format(
          "SELECT name || '=' || quote(value) FROM {} WHERE name != 'collection'", their_table("_config")))));
      session_.query(
          fmt::format("INSERT INTO {}(copy_of) VALUES ({})", ours_, sql::quote_text(job_.schema + '.' + job_.name)));
      return outcome(db_.value("SELECT count(*) FROM " + ours_).integer(), "reference");
    }
    require_same_options("'capacity'");
    const std::string missing = fmt::format(
        "SELECT path, sequence, file_stamp, letters FROM {} EXCEPT SELECT path, sequence, file_stamp, letters FROM {}",
        theirs_, ours_);
    Names changed;
    const auto check = [&](const sql::Statement& row) {
      if (!is_unchanged(std::string(row[0].text()), row[1].text())) changed.emplace_back(row[0].text());
    };
    session_.query(fmt::format("SELECT path, file_stamp FROM ({}) WHERE path NOT NULL", missing), check);
    refuse_if_any("two filters are joined by reading their files again, and some are gone or may have changed",
                  changed);
    return outcome(
        insert(fmt::format("INSERT INTO {}(path, sequence, file_stamp) SELECT path, sequence, file_stamp FROM "
                           "({})",
                           ours_, missing)),
        "reference");
  }

  bool is_unchanged(const std::string& path, std::string_view stamp) {
    std::error_code absent;
    return std::filesystem::is_regular_file(path, absent) &&
           db_.value("SELECT file_stamp FROM source_files(?)", path).text() == stamp && !stamp.empty();
  }

  // A repertoire is taken whole or not at all. Rows without one are compared as if they were one.
  std::string merge_receptors() {
    if (!exists_) create_collection("");
    const Names columns = session_.texts(
        fmt::format("SELECT name FROM pragma_table_xinfo({}, 'main') WHERE name NOT IN ('id', 'kindb_handle')",
                    sql::quote_text(job_.new_name)));
    // An earlier kindb kept no hidden columns, and its copy of a repertoire is the same one.
    const Names compared = session_.texts(fmt::format(
        "SELECT name FROM pragma_table_info({}, 'main') WHERE name != 'id'", sql::quote_text(job_.new_name)));
    const std::string key = "quote(repertoire)";
    const std::string shared =
        fmt::format("SELECT {0} FROM {1} INTERSECT SELECT {0} FROM {2}", key, their_table("_rows"), our_table("_rows"));
    const auto shared_rows = [&](const std::string& table) {
      return fmt::format("(SELECT * FROM (SELECT {} FROM {}) WHERE {} IN temp.kindb_merged)", join(compared), table,
                         key);
    };
    session_.query("CREATE TEMP TABLE kindb_merged AS " + shared);
    if (!db_.value("SELECT 1 FROM temp.kindb_merged").is_null()) {
      refuse_if_any("repertoires of one name differ",
                    fmt::format("SELECT coalesce(repertoire, 'rows without a name') FROM ({}) UNION SELECT "
                                "coalesce(repertoire, 'rows without a name') FROM ({})",
                                difference(compared, shared_rows(theirs_), shared_rows(ours_)),
                                difference(compared, shared_rows(ours_), shared_rows(theirs_))));
      merge_receptor_details(compared);
    }
    const int64_t shift = id_shift();
    const int64_t added =
        insert(fmt::format("INSERT INTO {0}(id, {1}) SELECT id + {2}, {1} FROM {3} WHERE {4} NOT IN "
                           "temp.kindb_merged",
                           ours_, join(columns), shift, theirs_, key));
    if (sql::is_origins_table(db_, their_table(sql::kOriginsSuffix))) merge_receptor_files(shift);
    db_.execute("DROP TABLE temp.kindb_merged");
    return outcome(added, "receptor", shift);
  }

  // The shared repertoires have equal rows by now, so sorting both sides pairs those up.
  void merge_receptor_details(const Names& compared) {
    const std::string details = "v_call, j_call, junction, donor_name";
    const auto numbered = [&](const std::string& table) {
      return fmt::format(
          "(SELECT id, repertoire, {0}, row_number() OVER (ORDER BY {1}, {0}, id) AS place FROM {2} WHERE "
          "quote(repertoire) IN temp.kindb_merged)",
          details, join(compared), table);
    };
    session_.query(fmt::format(
        "CREATE TEMP TABLE kindb_details AS SELECT o.id, t.repertoire, t.v_call, t.j_call, t.junction, t.donor_name, "
        "o.v_call != t.v_call OR o.j_call != t.j_call OR o.junction != t.junction OR o.donor_name != t.donor_name AS "
        "differs FROM {} o JOIN {} t USING (place) WHERE coalesce(t.v_call, t.j_call, t.junction, t.donor_name) NOT "
        "NULL "
        "AND (o.v_call, o.j_call, o.junction, o.donor_name) IS NOT (t.v_call, t.j_call, t.junction, t.donor_name)",
        numbered(ours_), numbered(theirs_)));
    refuse_if_any("repertoires of one name differ in their alleles, junctions or donors",
                  "SELECT DISTINCT coalesce(repertoire, 'rows without a name') FROM temp.kindb_details WHERE differs");
    session_.query(fmt::format(
        "UPDATE {} AS o SET v_call = coalesce(o.v_call, t.v_call), j_call = coalesce(o.j_call, t.j_call), junction = "
        "coalesce(o.junction, t.junction), donor_name = coalesce(o.donor_name, t.donor_name) FROM temp.kindb_details t "
        "WHERE o.id = t.id",
        ours_));
    db_.execute("DROP TABLE temp.kindb_details");
  }

  // `add` takes a stamped path's rows to be one run of ids, so a path that we know already loses its stamp.
  // The list outlives deleted repertoires, whose names must not come along.
  void merge_receptor_files(int64_t shift) {
    const std::string theirs = their_table(sql::kOriginsSuffix), ours = our_table(sql::kOriginsSuffix);
    session_.query(fmt::format("CREATE TABLE IF NOT EXISTS {} AS SELECT * FROM {} WHERE 0", ours, theirs));
    session_.query(fmt::format(
        "INSERT INTO {0}(path, file_stamp, repertoire, first_id, last_id) SELECT path, iif(path IN (SELECT path FROM "
        "{0}), NULL, file_stamp), repertoire, first_id + {1}, last_id + {1} FROM {2} WHERE quote(repertoire) NOT IN "
        "temp.kindb_merged AND repertoire IN (SELECT ifnull(repertoire, '') FROM {3})",
        ours, shift, theirs, their_table("_rows")));
  }

  // Columns match by name, and one that we lack is added.
  std::string merge_users_table() {
    if (const auto is_stored = sql::taxon_is_of_stored_genome(db_, job_.schema, job_.name))
      theirs_ = fmt::format("(SELECT * FROM {} WHERE {})", theirs_, *is_stored);
    if (!exists_) create_users_table();
    Names columns;
    for (const std::string& column : session_.texts(
             fmt::format("SELECT name FROM pragma_table_info({}, '{}')", sql::quote_text(job_.name), job_.schema))) {
      columns.push_back(sql::quote_name(column));
      const sql::OwnedValue lacking_type = db_.value(
          "SELECT type FROM pragma_table_info(?, ?) WHERE name = ?3 AND ?3 COLLATE NOCASE NOT IN (SELECT name FROM "
          "pragma_table_info(?4, 'main'))",
          job_.name, job_.schema, column, job_.new_name);
      if (!lacking_type.is_null()) {
        session_.query(fmt::format("ALTER TABLE {} ADD COLUMN {} {}", ours_, columns.back(),
                                   lacking_type.text().empty() ? "" : sql::quote_name(lacking_type.text())));
      }
    }
    if (has_their_shadow("_content")) columns.emplace_back("rowid");  // what a full-text search joins on
    const std::string missing = difference(columns, theirs_, ours_);
    const int64_t repeats = count_repeated_names();
    const int64_t added = insert(fmt::format("INSERT OR ABORT INTO {0}({1}) SELECT {1} FROM {2}", ours_, join(columns),
                                             exists_ ? '(' + missing + ')' : theirs_));
    if (exists_) {
      refuse_if_any("a column's type or a trigger would change the rows that begin",
                    fmt::format("SELECT {} FROM ({})", columns[0], missing));
    }
    const int64_t new_repeats = exists_ ? count_repeated_names() - repeats : 0;
    return outcome(added, "row") +
           (new_repeats > 0 ? fmt::format("; {} of them repeat a name with other values", new_repeats) : "");
  }

  // SQLite gives a definition only with its name in it, so a table that is kept apart gets its columns alone.
  void create_users_table() {
    if (job_.kind == "virtual" && !has_their_shadow("_content") && !has_their_shadow("_node"))
      throw MergeObstacle("this virtual table does not hold its own rows, so it must be skipped and made again");
    if (job_.new_name != job_.name)
      return session_.query(fmt::format("CREATE TABLE {} AS SELECT * FROM {} WHERE 0", ours_, theirs_));
    session_.query(
        db_.value(fmt::format("SELECT sql FROM {}.sqlite_master WHERE name = ?", job_.schema), job_.name).text());
  }

  bool has_their_shadow(std::string_view suffix) {
    return !db_.value("SELECT 1 FROM pragma_table_list(? || ?) WHERE schema = ? AND type = 'shadow'", job_.name, suffix,
                      job_.schema)
                .is_null();
  }

  // Metadata is joined on `name`, so a second row for one would double the rows of a join.
  int64_t count_repeated_names() {
    const std::string sql = "SELECT count(name) - count(DISTINCT name) FROM " + ours_;
    return db_.try_prepare(sql) ? db_.value(sql).integer() : 0;
  }

  void create_collection(const std::string& options) {
    session_.query(fmt::format("CREATE VIRTUAL TABLE {} USING {}({})", ours_, job_.kind, options));
  }

  void require_same_options(std::string_view except) {
    refuse_if_any(
        "the tables' options differ",
        fmt::format("SELECT name || ' is ' || coalesce(t.value, 'none') || ' there and ' || coalesce(o.value, "
                    "'none') || ' here' FROM {} t FULL JOIN {} o USING (name) WHERE t.value IS NOT o.value AND "
                    "name NOT IN ('collection', {})",
                    their_table("_config"), our_table("_config"), except));
  }

  // Their ids keep their order and gaps, above any that we have ever given. In a new table they stay as they are.
  int64_t id_shift() {
    const sql::OwnedValue last =
        db_.value("SELECT seq FROM main.sqlite_sequence WHERE name = ? || '_rows' COLLATE NOCASE", job_.new_name);
    if (last.is_null()) return 0;
    return last.integer() + db_.value("SELECT max(0, 1 - min(id)) FROM " + their_table("_rows")).integer();
  }

  // A query for the rows of `from` that `other` lacks. A row that is there twice counts twice.
  static std::string difference(const Names& columns, const std::string& from, const std::string& other) {
    Names exact;
    for (const std::string& column : columns) exact.push_back(fmt::format("{0} COLLATE BINARY AS {0}", column));
    const auto numbered = [&](const std::string& table) {
      return fmt::format("SELECT *, row_number() OVER (PARTITION BY {}) FROM (SELECT {} FROM {})", join(columns),
                         join(exact), table);
    };
    return numbered(from) + " EXCEPT " + numbered(other);
  }

  int64_t insert(const std::string& sql) {
    session_.query(sql);
    return db_.value("SELECT changes()").integer();
  }

  std::string outcome(int64_t added, std::string_view thing, int64_t shift = 0) {
    const int64_t there = db_.value("SELECT count(*) FROM " + theirs_).integer() - added;
    return fmt::format("added {}{}{}", counted(added, thing),
                       shift != 0 && added != 0 ? fmt::format(" with ids {} higher", shift) : "",
                       there != 0 ? fmt::format("; {} already there", there) : "");
  }

  void refuse_if_any(std::string_view cause, const std::string& query) { refuse_if_any(cause, session_.texts(query)); }
  static void refuse_if_any(std::string_view cause, const Names& examples) {
    if (!examples.empty()) throw MergeObstacle(fmt::format("{}: {}", cause, some_of(examples, /*most_shown=*/5)));
  }

  static std::string join(const Names& names) { return fmt::format("{}", fmt::join(names, ", ")); }

  [[nodiscard]] std::string their_table(std::string_view suffix) const {
    return job_.schema + '.' + sql::quote_name(job_.name + std::string(suffix));
  }
  [[nodiscard]] std::string our_table(std::string_view suffix) const {
    return "main." + sql::quote_name(job_.new_name + std::string(suffix));
  }

  const TableMerge& job_;
  Session& session_;
  sql::Database db_;
  std::string theirs_;
  std::string ours_;
  bool exists_;
};

}  // namespace

std::string TableMerge::run() const { return TableMerger(*this).run(); }

}  // namespace kindb::shell
