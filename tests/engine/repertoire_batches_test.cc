#include "engine/receptors/repertoire_batches.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <map>

#include "engine/receptors/receptor_set.h"
#include "engine/receptors/repertoire_reader.h"
#include "tests/support/files.h"
#include "tests/support/receptors.h"

namespace kindb::test {
namespace {

// With every kind of line end, quoted cells that hold what look like rows, and at most one fault.
std::string awkward_repertoire(bool plain_list, Random& random) {
  const auto one_of = [&](std::initializer_list<std::string_view> texts) {
    return texts.begin()[random() % texts.size()];
  };
  const std::string header = plain_list ? "cdr3" : "repertoire_id,junction_aa,v_call,locus,count,productive,note";
  std::string text = "\xEF\xBB\xBF" + header;
  const size_t rows = 150 + random() % 1200, faulty = random() % (2 * rows), odd = random() % rows;
  for (size_t row = 0; row < rows; ++row) {
    text += one_of({"\n", "\r\n", "\r", "\n\n", "\r\r\n", "\n\xEF\xBB\xBF"});
    const std::string cdr3 =
        row == odd ? "CASSZF" : fmt::format("C{}{}", random_bases(random() % 12, random), one_of({"F", "w", "*F"}));
    if (row == faulty) {
      text += one_of({"a,CASSF,,,-1,T,", "a,CASSF,,,1,T,\"open", "a,CASS1F,,,1,T,\"two\nlines\"", {"\0", 1}});
    } else if (plain_list || random() % 100 == 0) {
      text += plain_list ? cdr3 : header;
    } else {
      text += fmt::format("{},{},{},{},{},{},{}", one_of({"a", "b", ""}), cdr3, one_of({"TRBV9", "TRAV1-1*01", ""}),
                          one_of({"", "beta"}), random() % 3, one_of({"T", "T", "F"}),
                          one_of({"", "x", "\"a,\"\"b\"", "\"x\na,CASSF,,,1,T,\r\n\ny\"", "\"\n\""}));
    }
  }
  return text.append(one_of({"", "\n", "\r"}));
}

std::string row_text(const Receptor& row) {
  return fmt::format("{} {} {} {} {} {}", row.repertoire, row.cdr3, row.v, row.j, row.locus, row.count);
}

// The rows and then the warnings, or else the error.
std::vector<std::string> read_row_by_row(const std::string& path) {
  std::vector<std::string> seen;
  const std::string error = error_of([&] {
    RepertoireReader reader(open_bytes(path), {.paths = {path}});
    while (const Receptor* row = reader.next()) seen.push_back(row_text(*row));
    std::ranges::copy(reader.warnings(), std::back_inserter(seen));
  });
  return error.empty() ? seen : std::vector{error};
}

std::vector<std::string> unpacked(const RepertoireBatches& file) {
  if (file.error) return {error_of([&] { std::rethrow_exception(file.error); })};
  std::vector<std::string> seen;
  for (const ReceptorBatch& batch : file.batches) {
    const size_t first = seen.size();
    seen.resize(first + batch.rows);
    for (size_t partition = 0; partition < ReceptorBatch::kPartitions; ++partition) {
      batch.for_each_in(partition, [&](std::string_view cdr3, const ReceptorBatch::Row& row) {
        const auto [v, j, locus] = batch.kinds.at(row.kind);
        seen.at(first + row.id) = row_text({batch.repertoires.at(row.repertoire), cdr3, batch.names[v], batch.names[j],
                                            batch.names[locus], row.count});
      });
    }
  }
  seen.insert(seen.end(), file.warnings.begin(), file.warnings.end());
  return seen;
}

TEST(RepertoireBatches, AnyBlocksAndThreadsGiveTheRowsWarningsAndErrorsOfOneReader) {
  Random random(1);
  const Scratch scratch;
  for (int trial = 0; trial < count_from_environment("KINDB_TRIALS", 24); ++trial) {
    const std::vector<Sample> paths{{.paths = {scratch.write("a.csv", awkward_repertoire(trial % 4 == 0, random))}},
                                    {.paths = {scratch.write("b.csv.gz", gzip(awkward_repertoire(false, random)))}}};
    Runtime runtime({.threads = 1 + trial % 5});
    BatchMemory memory;
    const auto files =
        read_repertoires(paths, {.block_bytes = trial % 6 == 1 ? 7 : 50 + random() % 2000}, runtime, memory, {});
    for (size_t file = 0; file < (files[0].error ? 1 : 2); ++file)
      ASSERT_EQ(unpacked(files[file]), read_row_by_row(paths[file].paths[0])) << trial;
  }
}

TEST(RepertoireBatches, AnErrorDoesNotWaitForALaterPipe) {
  const Scratch scratch;
  const std::vector<Sample> paths{{.paths = {scratch.write("bad.txt", "CASSF\nCASS1F\n")}},
                                  {.paths = {scratch / "silent"}}};
  ASSERT_EQ(mkfifo(paths[1].paths[0].c_str(), 0600), 0);
  Runtime runtime({.threads = 2});
  BatchMemory memory;
  EXPECT_THAT(unpacked(read_repertoires(paths, {}, runtime, memory, {})[0])[0],
              testing::HasSubstr("bad.txt:2: 'CASS1F'"));
}

TEST(ReceptorSet, AnItemHasTheRowsOfOneCdr3AndLocusInOrderFromAnyBatches) {
  Random random(2);
  const std::vector<OwnedReceptor> rows = awkward_receptors(3000, kLongestCdr3, random);
  using Described = std::vector<std::tuple<int64_t, int64_t, std::string>>;
  std::map<std::pair<std::string, std::string>, Described> expected;
  ReceptorSet set({}, false);
  ReceptorPacker packer;
  BatchMemory memory;
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto id = static_cast<int64_t>(row % 3 == 0 ? row : random());
    expected[{rows[row].cdr3, rows[row].locus}].emplace_back(id, rows[row].count, rows[row].repertoire);
    packer.add(id, rows[row].view());
    if (random() % 20 == 0 || row + 1 == rows.size()) set.add(packer.take(memory), 0, 0);
  }
  Runtime runtime({.threads = 3});
  set.finish(runtime);
  EXPECT_EQ(set.row_count(), rows.size());
  std::vector<std::pair<std::string, Described>> items, wanted;
  for (uint32_t item = 0; item < set.items(); ++item) {
    Described& described = items.emplace_back(set.cdr3(item), Described()).second;
    for (const ReceptorSet::Row& row : set.rows(item))
      described.emplace_back(row.id, row.count, set.repertoires()[row.repertoire].name);
  }
  for (const auto& [key, described] : expected) wanted.emplace_back(key.first, described);
  std::ranges::sort(items), std::ranges::sort(wanted);
  EXPECT_TRUE(items == wanted);
}

}  // namespace
}  // namespace kindb::test
