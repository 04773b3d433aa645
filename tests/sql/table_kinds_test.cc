// A table's kind is what its module says, whatever the text of its schema looks like.
#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr auto kLookalikes =
    "CREATE VIRTUAL TABLE notes USING fts5(title, genomes, receptors);"
    "CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);"
    "CREATE TABLE boxes_config(name, value);"
    "CREATE TABLE boxes_rows(id INTEGER PRIMARY KEY AUTOINCREMENT, record INTEGER);"
    "INSERT INTO boxes_rows VALUES (1, 1)";

TEST(TableKinds, AreListedForEachSchemaWithoutLookalikes) {
  const Db db;
  db.exec(kLookalikes);
  db.exec(
      "CREATE VIRTUAL TABLE genomes USING receptors; CREATE VIRTUAL TABLE \"a b\" USING /* receptors */ GENOMES;"
      "CREATE VIRTUAL TABLE temp.host USING kmer_filter");
  EXPECT_THAT(db.rows("SELECT * FROM kindb_tables"), ElementsAre("a b|genomes", "genomes|receptors"));
  EXPECT_THAT(db.rows("SELECT * FROM kindb_tables('temp')"), ElementsAre("host|kmer_filter"));
}

TEST(TableKinds, ALookalikeDoesNotStopCompactionOrAVerb) {
  const Scratch scratch;
  const std::string path = scratch / "x.kindb", genome = "examples/genomes/dwv.fa.gz";
  ASSERT_EQ(run({built("kindb"), "add", path, genome, "--table", "refs"}).status, 0);
  Db(path).exec(kLookalikes);
  EXPECT_EQ(Db(path).error("SELECT kindb_compact()"), "");
  EXPECT_THAT(run({built("kindb"), "search", path, genome}).out, HasSubstr("\tdwv\t"));
}

}  // namespace
}  // namespace kindb::test
