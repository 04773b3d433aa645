// Whatever reaches the engine, the rows are those that SQLite itself would pick from the whole result.
#include "tests/support/backends.h"
#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::HasSubstr;

class Pushdown : public OnBackend {
 protected:
  void SetUp() override {
    OnBackend::SetUp();
    if (IsSkipped()) return;
    db_.exec(fmt::format("SELECT kindb_set('device', '{}')", GetParam()));
    db_.fill("refs", 100);
    db_.fill("other", 30, 1);
    db_.exec(
        "DELETE FROM refs WHERE id % 9 = 0; UPDATE refs SET id = -id WHERE id % 10 = 1;"
        "CREATE TABLE meta AS SELECT id AS genome, name, id % 3 AS site, 0.9 + id % 10 / 100.0 AS bar FROM refs WHERE "
        "id % 4 != 0");
  }

  // Runs `sql`, in which {f} is a call, beside the same on a plain copy of the call's rows.
  template <class... Parameters>
  void expect_same(const std::string& call, const std::string& sql, const Parameters&... parameters) {
    if (call != copied_)
      db_.exec(fmt::format("DROP TABLE IF EXISTS plain; CREATE TABLE plain AS SELECT * FROM {}", copied_ = call));
    Rows pushed = db_.rows(fmt::format(fmt::runtime(sql), fmt::arg("f", call)), parameters...);
    Rows plain = db_.rows(fmt::format(fmt::runtime(sql), fmt::arg("f", "plain")), parameters...);
    if (sql.find("ORDER BY") == std::string::npos) {
      std::ranges::sort(pushed);
      std::ranges::sort(plain);
    }
    EXPECT_TRUE(pushed == plain) << call << ": " << sql << ": " << pushed.size() << " rows for " << plain.size();
    rows_seen_ += plain.size();
  }

  std::string random_condition(bool ranked) {
    const auto pick = [&](std::initializer_list<const char*> choices) {
      return std::string(choices.begin()[random_() % choices.size()]);
    };
    const std::string comparison = pick({"<", "<=", ">", ">=", "="});
    switch (random_() % (ranked ? 8 : 6)) {
      case 0:
        return fmt::format("{} {} {}", pick({"query_id", "ref_id"}), comparison,
                           pick({"5", "'40'", "17.5", "-11", "'x'", "1e30"}));
      case 1:
        return pick({"query = 'g2'", "ref IN ('g1', 'g5', 'nobody', NULL)", "ref = 'G3' COLLATE NOCASE",
                     "query IN (SELECT name FROM meta WHERE site = 1)", "ref_id IN (2, '3', 4.0, 4.5)",
                     "query_id < ref_id", "lower > higher", "ref != 'g1'", "query = 7", "equal IN (256, 5, 200)"});
      case 2:
        return fmt::format("equal {} {}", comparison, pick({"0", "3", "100.5", "256", "'200'", "-4", "1e9"}));
      case 6:
      case 7:
        return fmt::format("rank {} {}", pick({"<", "<=", "<=", "=", ">"}),
                           pick({"1", "3", "2.5", "'4'", "0", "1000", "'x'"}));
      default:
        const std::string column = pick({"ani", "wkid", "jaccard", "distance", "query_containment", "ref_containment"});
        // A value that occurs tests the rounding of the bound.
        const std::string occurring = fmt::format("(SELECT {} FROM plain LIMIT 1 OFFSET {})", column, random_() % 200);
        return fmt::format(
            "{} {} {}", column, comparison,
            random_() % 2 == 0 ? occurring : pick({"0", "1", "0.95", "'0.5'", "0.01", "NULL", "-1", "95", "'abc'"}));
    }
  }

  Db db_;
  Random random_{1};
  std::string copied_;
  size_t rows_seen_ = 0;
};
RUN_ON(every_device, Pushdown);

TEST_P(Pushdown, RandomQueriesEqualTheirPlainForms) {
  for (const std::string call : {"genome_pairs('refs')", "genome_pairs('refs', 0)", "genome_neighbors('refs')",
                                 "genome_neighbors('other', 'refs', 0)", "genome_neighbors('other', 'refs', 1, 'wkid')",
                                 "genome_neighbors('other', 'refs', 3, 'jaccard', 'meta')",
                                 "genome_search('refs', (SELECT sketch FROM other WHERE id = 2))"}) {
    const bool ranked = !call.starts_with("genome_pairs");
    for (int trial = 0; trial < 120; ++trial) {
      std::string where = random_condition(ranked);
      for (uint64_t more = random_() % 3; more > 0; --more)
        where += (random_() % 4 == 0 ? " OR " : " AND ") + random_condition(ranked);
      const std::array orders{"ani DESC", "distance", "jaccard DESC", "wkid DESC", "ani", ranked ? "rank" : "equal"};
      const std::string order = orders.at(random_() % orders.size()),
                        columns = ranked && trial % 3 == 0 ? "query, ref, rank" : "query_id, ref_id, equal";
      const std::array endings{
          std::string(),
          std::string(ranked ? "ORDER BY query_id, rank LIMIT 9 OFFSET 2"
                             : "ORDER BY query_id, ref_id LIMIT 9 OFFSET 2"),
          fmt::format("ORDER BY {}, query_id, ref_id LIMIT {} OFFSET {}", order, 1 + random_() % 30, random_() % 5),
          fmt::format("ORDER BY {}, query_id, ref_id LIMIT -1", order)};
      expect_same(call, fmt::format("SELECT {} FROM {{f}} WHERE {} {}", columns, where, endings.at(trial % 4)));
    }
  }
  EXPECT_GT(rows_seen_, 50000);
}

TEST_P(Pushdown, JoinsSubqueriesAndParametersEqualTheirPlainForms) {
  const std::string call = "genome_neighbors('refs')";
  for (const char* sql :
       {"SELECT n.query, n.ref, m.site FROM {f} n JOIN meta m ON m.name = n.ref WHERE n.rank = 1",
        "SELECT m.name, n.ref, n.rank FROM meta m LEFT JOIN {f} n ON n.query = m.name AND n.rank <= 2",
        "SELECT m.name, n.query, n.rank FROM meta m LEFT JOIN {f} n ON n.ref_id = m.genome AND n.ani > 0.99",
        "SELECT m.name, n.ref FROM meta m CROSS JOIN {f} n ON n.query_id = m.genome AND n.ani >= m.bar",
        "SELECT m.name, n.ref FROM meta m CROSS JOIN {f} n ON n.ref = m.name AND n.rank <= m.site",
        "SELECT name, (SELECT max(ani) FROM {f} WHERE query = meta.name AND ref_id > 10) FROM meta",
        "SELECT name, (SELECT ref FROM {f} WHERE query = meta.name ORDER BY distance, query_id, ref_id LIMIT 1) FROM "
        "meta",
        "SELECT name FROM meta WHERE EXISTS (SELECT 1 FROM {f} WHERE ref = meta.name AND rank = 1)",
        "SELECT a.query, a.ref FROM {f} a JOIN {f} b ON a.query = b.ref AND a.ref = b.query WHERE a.rank = 1 AND "
        "b.rank = 1",
        "SELECT query_id, count(*) FROM {f} WHERE ani > 0.97 GROUP BY query_id",
        "SELECT query, ref FROM {f} WHERE (query_id, ref_id) IN (SELECT genome, genome + 1 FROM meta)",
        "SELECT query_id, rank FROM {f} WHERE rank = 1 UNION ALL SELECT query_id, rank FROM {f} WHERE rank = 2 ORDER "
        "BY 1, 2 LIMIT 50 OFFSET 20"}) {
    expect_same(call, sql);
  }
  expect_same(call, "SELECT query, ref FROM {f} WHERE rank <= ? AND ani >= ? AND query != ?", 3, 0.98,
              std::string_view("g1"));
  expect_same(call,
              "SELECT query, ref FROM {f} WHERE query_id > ref_id AND equal < ? ORDER BY ani DESC, query_id, ref_id "
              "LIMIT ? OFFSET ?",
              std::string_view("250"), 7, 40);
  expect_same(call, "SELECT query, ref FROM {f} WHERE rank <= ?", sql::Value());
  EXPECT_GT(rows_seen_, 2000);
}

TEST_P(Pushdown, NamesMatchNumbersAndListsInAnyCollation) {
  db_.exec(
      "UPDATE refs SET name = CASE id WHEN 2 THEN '7' WHEN 3 THEN '007' WHEN 4 THEN ' 7e0' WHEN 5 THEN '-2.5' "
      "WHEN 6 THEN 'aB1c' WHEN 7 THEN 'Ab1C' ELSE 'ab1c  ' END WHERE id BETWEEN 2 AND 8;"
      "CREATE TABLE numbers(typed NUMERIC, bare); INSERT INTO numbers VALUES (7, 7), (-2.5, -2.5), (8, x'37')");
  for (const auto& [call, name] : {std::pair{"genome_neighbors('refs')", "query"},
                                   {"genome_clusters('refs', 1)", "name"},
                                   {"genome_clusters('refs', 0.95)", "representative"},
                                   {"refs", "name"}}) {
    for (const char* sql : {"SELECT @ FROM {f} WHERE @ IN (SELECT 'AB1c' COLLATE NOCASE)",
                            "SELECT @ FROM {f} WHERE @ IN (SELECT 'ab1c ' COLLATE RTRIM)",
                            "SELECT @ FROM {f} WHERE @ IN ('aB1c', 7, 'g20', 'nobody') ORDER BY 1 DESC",
                            "SELECT @ FROM {f} WHERE @ IN (SELECT typed FROM numbers)",
                            "SELECT typed, @ FROM numbers LEFT JOIN {f} ON @ = typed",
                            "SELECT typed, @ FROM numbers LEFT JOIN {f} ON @ = bare",
                            "SELECT typed, @ FROM numbers LEFT JOIN {f} ON @ = typed + 0"}) {
      std::string text;
      for (const char letter : std::string_view(sql)) text += letter == '@' ? name : std::string(1, letter);
      expect_same(call, text);
    }
  }
  db_.exec("SELECT rank FROM numbers CROSS JOIN genome_neighbors('refs') ON query = typed WHERE typed = -2.5");
  EXPECT_EQ(db_.number("SELECT pairs_compared FROM kindb_last_run"), 88);
}

TEST_P(Pushdown, ClustersAreLookedUpByNumberAndRepresentative) {
  for (const char* sql : {"SELECT m.name, c.name FROM meta m LEFT JOIN {f} c ON c.representative = m.name",
                          "SELECT m.name, c.name FROM meta m LEFT JOIN {f} c ON c.cluster = m.genome AND c.id > 9",
                          "SELECT name FROM {f} WHERE cluster IN (1, '2', 2.5, 'x', -1) OR cluster > 30"})
    expect_same("genome_clusters('refs', 0.95)", sql);
}

TEST_P(Pushdown, AnOptionThatSqliteDoesNotPassOnIsAnError) {
  const std::string join = "SELECT n.ref FROM meta LEFT JOIN genome_neighbors('refs') n ON n.query = meta.name ";
  db_.exec(join + "AND n.rank_by = 'wkid' AND n.min_matches = 0");
  EXPECT_THAT(db_.error(join + "WHERE n.min_matches = 0"), HasSubstr("`min_matches` is named but not set"));
  for (const std::string& sql :
       {join + "WHERE n.rank_by = 'wkid'", join + "AND n.query = 'nobody' WHERE n.rank_by = 'wkid'",
        std::string("SELECT ref FROM genome_neighbors('refs') WHERE rank_by = 'wkid' OR equal + 0 = 9")})
    EXPECT_THAT(db_.error(sql), HasSubstr("`rank_by` is named but not set")) << sql;
}

TEST_P(Pushdown, RankIsByJaccardThenIdAndAmongAppliesBeforeIt) {
  const std::string ranked =
      "SELECT query_id, ref_id, row_number() OVER (PARTITION BY query_id ORDER BY jaccard DESC, ref_id) FROM "
      "genome_neighbors('refs')";
  EXPECT_EQ(db_.rows("SELECT query_id, ref_id, rank FROM genome_neighbors('refs')"), db_.rows(ranked));
  db_.exec("CREATE VIEW chosen AS SELECT genome AS id FROM meta WHERE site = 1");
  EXPECT_EQ(db_.rows("SELECT query_id, ref_id, rank FROM genome_neighbors('refs') WHERE among = 'chosen'"),
            db_.rows(ranked + " WHERE +ref_id IN chosen"));
}

TEST_P(Pushdown, ThePlanShowsWhatIsPushedAndAConstraintCutsTheWork) {
  EXPECT_THAT(db_.one("EXPLAIN QUERY PLAN SELECT ref FROM genome_neighbors('refs') WHERE rank <= 5 AND query IN ('a', "
                      "'b') ORDER BY ani DESC LIMIT 3"),
              HasSubstr("collection=,rank<=,query IN,LIMIT,ORDER BY ani DESC"));
  db_.exec("SELECT rank FROM genome_neighbors('refs') WHERE query = 'g1'");
  EXPECT_EQ(db_.one("SELECT device, route, pairs_compared FROM kindb_last_run"),
            on_gpu() ? "gpu 0|scan|88" : "cpu|scan|88");
}

TEST_P(Pushdown, AnInnerSearchIsNotRerunForEachOuterRow) {
  db_.fill("large", 2000);
  // A search that is rerun replaces the last run's figures, which would then differ between outer rows.
  const std::string seconds = "(SELECT seconds FROM kindb_last_run WHERE n.ref_id = n.ref_id)";
  for (const std::string inner : {"n.ref = l.name AND n.rank = 1", "n.query_id + 0 = l.id AND n.rank = 1"}) {
    EXPECT_LE(db_.number(fmt::format(
                  "SELECT count(DISTINCT {}) FROM large l LEFT JOIN genome_neighbors('large') n ON {} WHERE l.id < 300",
                  seconds, inner)),
              3);
  }
  db_.exec("SELECT (SELECT ref FROM genome_neighbors('large') WHERE query_id = l.id AND rank = 1) FROM large l");
  EXPECT_GT(db_.number("SELECT pairs_compared FROM kindb_last_run"), 2000)
      << "the last search should have served many rows";
}

}  // namespace
}  // namespace kindb::test
