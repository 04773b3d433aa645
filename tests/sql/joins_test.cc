// Joins and IN on kindb's tables and functions give what they give on plain copies, without repeating the work.
#include <sqlite3.h>

#include "sql/adapter/relation.h"
#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::HasSubstr;

// Gives the rows of a table, and counts how often it is started.
class CountedCursor final : public sql::Cursor {
 public:
  CountedCursor(sql::Database db, int& starts) : db_(db), starts_(starts) {}

  void start(const sql::Call& call) override {
    ++starts_;
    rows_ = db_.prepare("SELECT * FROM " + std::string(call["source"].text()));
  }
  bool next() override { return rows_.step(); }
  void column(int column, sql::Result result) override { result.set(rows_[column]); }

 private:
  sql::Database db_;
  int& starts_;
  sql::Statement rows_;
};

class Joins : public testing::Test {
 protected:
  Joins() {
    sql::register_table_function(
        sql::Database(db_->raw()),
        {.name = "counted",
         .example = "",
         .columns = {{"word", "TEXT"}, {"number", "INTEGER"}, {"bare", ""}, {"source", "TEXT", sql::Column::kRequired}},
         .make_cursor = [this] { return std::make_unique<CountedCursor>(sql::Database(db_->raw()), starts_); }});
    sqlite3_create_collation(db_->raw(), "length", SQLITE_UTF8, nullptr,
                             [](void*, int a, const void*, int b, const void*) { return a - b; });
    db_.exec(
        "CREATE TABLE mixed(word TEXT, number INTEGER, bare); INSERT INTO mixed SELECT column1, column1, column1 FROM "
        "(VALUES (7), ('7'), ('007'), (' 7e0'), (7.0), (0.1 + 0.2), ('0.3'), (-0.0), (0), ('ab'), ('AB'), ('ab '), "
        "(''), "
        "(x'6162'), (NULL), (9007199254740993), ('inf'), ('1e999'))");
  }

  // Runs `sql`, in which {f} is a call, beside the same on a plain copy of the call's rows.
  void expect_same(const std::string& call, const std::string& sql) {
    db_.exec("DROP TABLE IF EXISTS plain; CREATE TABLE plain AS SELECT * FROM " + call);
    Rows expected = db_.rows(fmt::format(fmt::runtime(sql), fmt::arg("f", "plain")));
    starts_ = 0;
    Rows found = db_.rows(fmt::format(fmt::runtime(sql), fmt::arg("f", call)));
    std::ranges::sort(expected);
    std::ranges::sort(found);
    EXPECT_EQ(found, expected) << call << ": " << sql;
    EXPECT_FALSE(expected.empty()) << call << ": " << sql;
  }

  int starts_ = 0;
  Db db_;
};

TEST_F(Joins, AnInnerFunctionRunsAtMostTwiceAndMatchesUnderEveryAffinityAndCollation) {
  db_.exec("PRAGMA automatic_index = OFF");
  for (const char* inner : {"word", "number", "bare"}) {
    for (const char* outer :
         {"a.word", "a.number", "a.bare", "+a.number", "a.word COLLATE NOCASE", "a.word COLLATE RTRIM",
          "a.word COLLATE length", "a.bare AND b.word = a.word", "a.word OR b.number = a.bare"}) {
      for (const char* join : {"JOIN", "LEFT JOIN"}) {
        expect_same("counted('mixed')",
                    fmt::format("SELECT a.word, b.* FROM {{f}} a {} {{f}} b ON b.{} = {}", join, inner, outer));
        EXPECT_LE(starts_, 5) << inner << outer;
      }
    }
  }
  expect_same("counted('mixed')", "SELECT word, (SELECT count(*) FROM {f} b WHERE b.word = a.word) FROM mixed a");
  EXPECT_EQ(starts_, 2);
}

TEST_F(Joins, ArgumentsThatAlternateAreEachKept) {
  db_.exec("CREATE TABLE few AS SELECT * FROM mixed LIMIT 3");
  EXPECT_EQ(db_.number("SELECT count(*) FROM mixed a CROSS JOIN counted(iif(a.rowid % 2, 'few', 'mixed'))"),
            9 * (3 + 18));
  EXPECT_EQ(starts_, 4);
}

TEST_F(Joins, TwoFileFunctionsAreJoinedByLookingRowsUp) {
  db_.exec(
      "CREATE VIRTUAL TABLE host USING kmer_filter; INSERT INTO host(path) VALUES ('examples/genomes/lambda.fa.gz')");
  const std::string call = "filter_screen('host', 'examples/reads/run_R1.fq.gz')";
  expect_same(call, "SELECT read, a.hits, b.kmers FROM {f} a JOIN {f} b USING (read)");
  EXPECT_THAT(db_.rows(fmt::format("EXPLAIN QUERY PLAN SELECT 1 FROM {0} a JOIN {0} b USING (read)", call)).back(),
              HasSubstr("read="));
}

TEST_F(Joins, ASelfJoinWarnsOnce) {
  const Scratch scratch;
  const std::string file = scratch.write("a.tsv", "junction_aa\nCASSF\nCAS*F\nCAWF\nCATF\n");
  db_.exec(fmt::format("SELECT * FROM repertoire_files('{0}') a JOIN repertoire_files('{0}') b USING (cdr3)", file));
  EXPECT_EQ(db_.number("SELECT count(*) FROM kindb_warnings"), 1);
}

TEST_F(Joins, InFollowsRowValuesAndTheUsersCollation) {
  db_.fill("refs", 12);
  db_.exec(
      "UPDATE refs SET name = '007' WHERE id = 1; UPDATE refs SET name = 'Ab' WHERE id = 2;"
      "CREATE VIRTUAL TABLE tcr USING receptors; INSERT INTO tcr(cdr3) VALUES ('CASSF'), ('CAWF'), ('CW')");
  for (const auto& [call, name] : {std::pair{"refs", "name"},
                                   {"genome_pairs('refs', 0)", "query"},
                                   {"genome_clusters('refs', 1)", "name"},
                                   {"counted('mixed')", "word"},
                                   {"tcr", "cdr3"}}) {
    const std::string select = fmt::format("SELECT {} FROM {{f}} WHERE ", name);
    const std::string some = std::string(call) == "tcr" ? "'cassf'" : "'aB'";
    expect_same(call, select + fmt::format("{} IN (SELECT 'xy' COLLATE length)", name));
    expect_same(
        call,
        fmt::format("WITH list AS (SELECT {0} COLLATE NOCASE UNION ALL SELECT {1} FROM {{f}} LIMIT 2) {2}{1} IN list",
                    some, name, select));
    expect_same(call, select + fmt::format("({}, 1) IN (SELECT 'xy' COLLATE length, 1)", name));
    expect_same(call, select + fmt::format("({}, 1) IN (SELECT {} COLLATE NOCASE, 1)", name, some));
    expect_same(call, select + fmt::format("((({}, 1))) IN (SELECT {} COLLATE NOCASE, 1)", name, some));
    expect_same(call, select + fmt::format("(1, {} COLLATE NOCASE) IN (VALUES (1, {}), (2, 'x'))", name, some));
    if (std::string(call) != "tcr")
      expect_same(call, select + fmt::format("({}, 1) IN (SELECT number, 1 FROM mixed)", name));
  }
  db_.exec("DELETE FROM refs WHERE (name, 1) IN (SELECT 'aB' COLLATE NOCASE, 1)");
  EXPECT_EQ(db_.number("SELECT count(*) FROM refs"), 11);
  EXPECT_THAT(
      db_.error("SELECT 'x' UNION ALL SELECT name FROM refs WHERE (name, 1) IN (SELECT 'G5' COLLATE NOCASE, 1)"),
      HasSubstr("write +name"));
}

TEST_F(Joins, AnOptionWithADefaultIsReadButNeverOnlyFilters) {
  db_.fill("refs", 3);
  db_.exec(
      "INSERT OR REPLACE INTO mixed SELECT 1, 2, min_matches FROM genome_pairs('refs'), (SELECT 1 AS a WHERE 1) "
      "ORDER BY min_matches = 5");
  for (const auto& [call, option] : {std::pair{"genome_pairs('refs')", "min_matches"},
                                     {"sketch_files('examples/genomes/dwv.fa.gz')", "min_count"}}) {
    for (const char* outer : {"(SELECT 1)", "mixed"}) {
      const std::string join = fmt::format("SELECT f.{} FROM {} LEFT JOIN {} f ", option, outer, call);
      EXPECT_EQ(db_.error(join), "");
      for (const std::string& where : {fmt::format("f.{} = 2", option), fmt::format("2 = f.{}", option)}) {
        const Rows set = db_.rows(fmt::format("{}ON {}", join, where));
        Rows rows;
        const std::string error = error_of([&] { rows = db_.rows(fmt::format("{}WHERE {}", join, where)); });
        EXPECT_TRUE(error.find("is named but not set") != std::string::npos || rows == set) << join << where << error;
      }
    }
  }
}

TEST_F(Joins, AnExportDoesNotReplaceAGenomeThatItsStatementAligns) {
  const Scratch scratch;
  const std::string genome = scratch.write("a/dwv.fa.gz", read_file("examples/genomes/dwv.fa.gz"));
  scratch.write("a/vdv1.fa.gz", read_file("examples/genomes/vdv1dwv5.fa.gz"));
  db_.exec(
      fmt::format("CREATE VIRTUAL TABLE refs USING genomes; INSERT INTO refs(name, path, sketch) SELECT name, path, "
                  "sketch FROM sketch_files('{}')",
                  scratch / "a"));
  EXPECT_THAT(
      db_.error(fmt::format(
          "SELECT genome_export('refs', '{}', 'newick') FROM genome_pairs('refs') WHERE aligned_ani > 0", genome)),
      HasSubstr("will not be overwritten"));
}

TEST(Numbers, AreReadFromTextAsSqliteReadsThem) {
  const Db db;
  db.exec("CREATE TABLE typed(number NUMERIC)");
  for (const std::string_view text : {"7",
                                      " +7 ",
                                      "-7",
                                      "+-7",
                                      "7.",
                                      ".5",
                                      ".",
                                      "1e3",
                                      "1e",
                                      "1e999",
                                      "0x10",
                                      "inf",
                                      "nan",
                                      "",
                                      " ",
                                      "7a",
                                      "7 7",
                                      "\t7\n",
                                      "9007199254740993",
                                      "9223372036854775808"}) {
    const sql::OwnedValue stored = db->value("INSERT INTO typed VALUES (?) RETURNING number", text);
    const sql::OwnedValue given = db->value("SELECT ?", text);
    const bool numeric = stored.type() != sql::Value::Type::kText;
    EXPECT_EQ(given.as_number(), numeric ? std::optional(stored.real()) : std::nullopt) << text;
    EXPECT_EQ(given.as_whole_number(), numeric ? stored.as_whole_number() : std::nullopt) << text;
  }
}

}  // namespace
}  // namespace kindb::test
