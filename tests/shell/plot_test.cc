#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Plot : public testing::Test {
 protected:
  // Two families whose names alternate. One of the names is hostile.
  void add_families() {
    Random random(1);
    const std::string first = random_bases(5000, random), second = random_bases(5000, random);
    db_.exec("CREATE VIRTUAL TABLE refs USING genomes");
    for (const auto& [name, bases] : std::map<std::string, std::string>{
             {"a", first}, {"b", second}, {"c", mutated(first, 0.02, random)}, {"d</script><b>&\"\x01\xFF", second}}) {
      ASSERT_THAT(db_.rows("INSERT INTO refs(name, sketch) VALUES (?, sketch(?))", name, bases), ElementsAre());
    }
  }

  Finished plot(std::string_view file, std::vector<std::string> options = {}) {
    options.insert(options.begin(), {built("kindb"), "plot", path_, scratch_ / file});
    return run(options);
  }

  // The lines of a page's element.
  std::vector<std::string> lines_in(std::string_view id) {
    const std::string page = read_file(scratch_ / "x.html");
    const size_t first = page.find('>', page.find(fmt::format("id=\"{}\"", id))) + 1;
    std::vector<std::string> lines = split(page.substr(first, page.find("\n</", first) - first), '\n');
    std::erase(lines, "");
    return lines;
  }

  Scratch scratch_;
  std::string path_ = scratch_ / "x.kindb";
  Db db_{path_};
};

TEST_F(Plot, RelativesAreAdjacentAndHoverValuesAreThoseOfSql) {
  add_families();
  ASSERT_EQ(plot("x.html").status, 0);
  EXPECT_THAT(lines_in("names"), ElementsAre("<li>a</li>", "<li>c</li>", "<li>b</li>",
                                             "<li>d&#60;/script&#62;&#60;b&#62;&#38;&#34;\\x01\\xff</li>"));
  const std::string ani = db_.one("SELECT printf('%.3f%%', 100 * ani) FROM genome_pairs('refs') WHERE query = 'a'");
  EXPECT_THAT(lines_in("values"), ElementsAre("100.000%", ani + ",100.000%", ",,100.000%", ",,100.000%,100.000%"));
  EXPECT_THAT(read_file(scratch_ / "x.html"),
              AllOf(Not(HasSubstr("<b>")), Not(HasSubstr("src=")), Not(HasSubstr("href="))));
}

TEST_F(Plot, TheSvgIsWellFormedWhateverTheNames) {
  add_families();
  ASSERT_EQ(plot("x.svg").status, 0);
  if (!is_installed("python3")) GTEST_SKIP() << "python3 is not installed";
  const std::string print_texts =
      "import sys, xml.etree.ElementTree as tree\n"
      "print(*(e.text for e in tree.parse(sys.argv[1]).iterfind('.//{*}text')), sep='|')";
  const Finished parsed = run({"python3", "-X", "utf8", "-c", print_texts, scratch_ / "x.svg"});
  EXPECT_THAT(parsed.out,
              AllOf(HasSubstr("|a|c|b|d</script><b>&\"\\x01\\xff|"), HasSubstr("|unrelated (75% in the tree)|")))
      << parsed.err;
}

TEST_F(Plot, TooManyRowsAreRefusedUntilSomeAreChosen) {
  db_.exec(
      "CREATE VIRTUAL TABLE refs USING genomes(buckets=256);"
      "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) "
      "INSERT INTO refs(name, sketch) SELECT i, (SELECT sketch('ACGTTGCAAGGCTTAACCGGATATCGCGATTA', 'refs')) FROM n;"
      "CREATE VIEW one AS SELECT '7' AS name; CREATE VIEW nameless AS SELECT 7 AS n");
  scratch_.write("x.html", "earlier");
  EXPECT_THAT(plot("x.html").err, HasSubstr("at most 1000 genomes"));
  EXPECT_THAT(plot("x.html", {"--among", "nameless"}).err, HasSubstr("no such column"));
  EXPECT_EQ(read_file(scratch_ / "x.html"), "earlier");
  ASSERT_EQ(plot("x.html", {"--among", "one"}).status, 0);
  EXPECT_THAT(lines_in("names"), ElementsAre("<li>7</li>"));
}

TEST_F(Plot, MistakesAreExplained) {
  EXPECT_THAT(plot("x.svg").err, HasSubstr("no genomes or receptors table"));
  db_.exec("CREATE VIRTUAL TABLE refs USING genomes");
  EXPECT_THAT(plot("x.svg").err, HasSubstr("refs has no genomes"));
  EXPECT_THAT(plot("x.png").err, HasSubstr("ending in .svg or .html"));
  EXPECT_THAT(plot("x.svg", {"--distance", "1"}).err, HasSubstr("need a receptors table"));
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "x.svg"));
}

}  // namespace
}  // namespace kindb::test
