// A copy that is made for sharing holds nothing of deleted rows.
#include <sqlite3.h>

#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Copies : public testing::TestWithParam<const char*> {
 protected:
  Copies() { db_.exec("PRAGMA secure_delete = OFF"); }

  // Makes the copy, checks it, and returns the bytes of both its files.
  std::string copy() {
    db_.exec(fmt::format("SELECT {}('{}')", GetParam(), copy_));
    EXPECT_THAT(Db(copy_).rows("SELECT * FROM kindb_check"), IsEmpty());
    return read_file(copy_) + (std::filesystem::exists(copy_ + "-store") ? read_file(copy_ + "-store") : "");
  }

  void add_receptors(const std::string& table, const std::string& sample, const std::string& cdr3) {
    const std::string file = scratch_.write(sample + ".tsv", "junction_aa\n" + cdr3 + "\n");
    ASSERT_EQ(run({built("kindb"), "add", path_, "--receptors", table, file}).status, 0);
  }

  static bool holds(const std::string& bytes, std::string_view text) { return bytes.find(text) != std::string::npos; }

  Scratch scratch_;
  std::string path_ = scratch_ / "x.kindb";
  std::string copy_ = scratch_ / "copy.kindb";
  Db db_{path_};
};
INSTANTIATE_TEST_SUITE_P(Both, Copies, testing::Values("kindb_backup", "kindb_compact"));

TEST_P(Copies, HoldNoDeletedUpdatedRolledBackOrDroppedReceptor) {
  add_receptors("tcr", "stays", "CASSKEPTF");
  add_receptors("tcr", "withdrawn", "CASSDELETEDF");
  add_receptors("tcr", "renamed", "CASSCHANGEDF");
  add_receptors("other", "discarded", "CASSDRPPEDF");
  db_.exec(
      "BEGIN; DELETE FROM tcr WHERE repertoire = 'withdrawn'; DROP TABLE other;"
      "UPDATE tcr SET repertoire = 'anonymous', cdr3 = 'CASSNEWF' WHERE repertoire = 'renamed'; COMMIT;"
      "CREATE VIRTUAL TABLE fresh USING receptors;"
      "BEGIN; INSERT INTO fresh(cdr3) VALUES ('CASSF'); SAVEPOINT s;"
      "INSERT INTO fresh(repertoire, cdr3) VALUES ('undone', 'CASSREVERTEDF'); ROLLBACK TO s; COMMIT");
  const std::string bytes = copy();
  for (const char* gone :
       {"withdrawn", "DELETEDF", "renamed", "CHANGEDF", "discarded", "DRPPEDF", "undone", "REVERTEDF"})
    EXPECT_FALSE(holds(bytes, gone)) << gone;
  EXPECT_THAT(Db(copy_).rows("SELECT repertoire, cdr3 FROM receptor_search('tcr', 'CASSKEWF', 2)"),
              ElementsAre("anonymous|CASSNEWF", "stays|CASSKEPTF"));
  EXPECT_THAT(Db(copy_).rows("SELECT repertoire FROM tcr_files"), ElementsAre("stays"));
}

TEST_P(Copies, HoldNoDeletedSketchNameNoteOrWord) {
  db_.exec(
      "CREATE VIRTUAL TABLE refs USING genomes(buckets=256); CREATE TABLE notes(note);"
      "CREATE VIRTUAL TABLE words USING fts5(text);"
      "INSERT INTO refs(name, sketch) SELECT 'isolate_' || name, sketch FROM sketch_files('examples/genomes', 'refs');"
      "INSERT INTO notes VALUES ('a secret'), ('public'); INSERT INTO words VALUES ('confidential'), ('open'); "
      "ANALYZE");
  const std::string scores(
      db_->value("SELECT substr(sketch, -200, 100) FROM refs WHERE name = 'isolate_lambda'").text());
  ASSERT_TRUE(holds(read_file(path_ + "-store"), scores));
  db_.exec(
      "DELETE FROM refs WHERE name = 'isolate_lambda'; DELETE FROM notes WHERE rowid = 1; DELETE FROM words WHERE "
      "rowid = 1");
  const std::string bytes = copy();
  for (const std::string& gone : Rows{scores, "lambda", "a secret", "confidential"})
    EXPECT_FALSE(holds(bytes, gone)) << gone;
  EXPECT_EQ(digest(Db(copy_), "refs"), digest(db_, "refs"));
  EXPECT_THAT(Db(copy_).rows("SELECT rowid, note FROM notes"), ElementsAre("2|public"));
}

TEST_P(Copies, HoldOnlyTheBitsOfAFiltersRows) {
  const std::string kept = "GGGCGGCGACCTCGCGGGTTTTCGCTATTTATGAAAATTTTCC";
  const std::string gone = "ACGTTGCATGCCATAGGCTAACGTTAGCCGATTACAGGCATCA";
  db_.exec(
      fmt::format("CREATE VIRTUAL TABLE host USING kmer_filter; CREATE VIRTUAL TABLE dropped USING kmer_filter;"
                  "INSERT INTO dropped(sequence) VALUES ('{1}'); BEGIN; INSERT INTO host(sequence) VALUES ('{0}');"
                  "SAVEPOINT s; INSERT INTO host(sequence) VALUES ('{1}'); ROLLBACK TO s; COMMIT; DROP TABLE dropped",
                  kept, gone));
  EXPECT_FALSE(holds(copy(), gone));
  const Db copied(copy_);
  EXPECT_EQ(copied.one("SELECT filter_fraction('host', ?), filter_fraction('host', ?)", kept, gone), "1.0|0.0");
  EXPECT_EQ(copied.number("SELECT value FROM kindb_info WHERE property = 'dead_bytes'"), 0);
}

TEST_P(Copies, KeepTheJournalModeAndLeaveNoOtherFile) {
  db_.exec("PRAGMA journal_mode = WAL");
  db_.fill("refs", 3);
  copy();
  EXPECT_EQ(Db(copy_).one("PRAGMA journal_mode"), "wal");
  for (const auto& file : std::filesystem::directory_iterator(scratch_ / "."))
    EXPECT_THAT(file.path().string(), Not(HasSubstr("partial")));
}

TEST(Backups, OfAnIndexWithTheUsersCollationAreWholeAndWarn) {
  const Scratch scratch;
  const Db db(scratch / "x.kindb");
  sqlite3_create_collation(db->raw(), "length", SQLITE_UTF8, nullptr,
                           [](void*, int a, const void*, int b, const void*) { return a - b; });
  db.fill("refs", 3);
  db.exec("CREATE TABLE notes(note COLLATE length UNIQUE)");
  db.exec(fmt::format("SELECT kindb_backup('{}')", scratch / "copy.kindb"));
  EXPECT_THAT(db.rows("SELECT * FROM kindb_warnings").back(), HasSubstr("do not share it"));
  EXPECT_EQ(digest(Db(scratch / "copy.kindb"), "refs"), digest(db, "refs"));
}

}  // namespace
}  // namespace kindb::test
