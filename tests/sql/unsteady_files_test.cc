// Files that change while they are read, and pipes, which can be read only once.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>

#include "engine/io/slices.h"
#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class UnsteadyFiles : public testing::Test {
 protected:
  UnsteadyFiles() {
    db_.exec("SELECT kindb_set('threads', 2), kindb_set('device', 'cpu'); CREATE VIRTUAL TABLE host USING kmer_filter");
  }

  static std::string repeated(std::string_view text, size_t times) {
    std::string all;
    for (size_t time = 0; time < times; ++time) all += text;
    return all;
  }

  // The error of a statement whose file is changed after the first row.
  std::string error_after(const std::function<void()>& change, std::string_view sql, const std::string& path) const {
    sql::Statement rows = db_->prepare(sql);
    EXPECT_TRUE(rows.with(path).step());
    change();
    return error_of([&] {
      while (rows.step()) continue;
    });
  }

  static constexpr std::string_view kRead = "@r\nACGT\n+\nIIII\n";
  Scratch scratch_;
  Db db_;
};

TEST_F(UnsteadyFiles, AFileThatShrinksGrowsOrIsRewrittenUnderItsReaderIsAnError) {
  namespace fs = std::filesystem;
  const std::string path = scratch_ / "input";
  const std::array<std::function<void()>, 3> changes{
      [&] { fs::resize_file(path, 2 * kRead.size()); }, [&] { std::ofstream(path, std::ios::app) << kRead; },
      [&] { fs::last_write_time(path, fs::last_write_time(path) + std::chrono::seconds(1)); }};
  for (const auto& change : changes) {
    scratch_.write("input", repeated(kRead, 1000));
    const auto bytes = open_bytes(path);
    const Slices slices(path, {}, 1000);
    std::string text(100000, 0);
    EXPECT_THAT(slices.read(3, text), testing::StartsWith(kRead));
    change();
    EXPECT_THAT(error_of([&] { bytes->read(text); }), HasSubstr("input: the file changed while it was being read"));
    EXPECT_THAT(error_of([&] { static_cast<void>(slices.read(3, text)); }), HasSubstr("changed"));
  }
}

TEST_F(UnsteadyFiles, AReaderKeepsTheFileThatItOpenedWhenAnotherTakesItsName) {
  const std::string path = scratch_.write("input", repeated(kRead, 1000));
  const auto bytes = open_bytes(path);
  const Slices slices(path, {}, 1000);
  std::filesystem::rename(scratch_.write("other", repeated(kRead, 500)), path);
  std::string text(100000, 0);
  EXPECT_EQ(bytes->read(text), 1000 * kRead.size());
  EXPECT_THAT(error_of([&] { static_cast<void>(slices.read(3, text)); }), HasSubstr("changed"));
}

TEST_F(UnsteadyFiles, NoFunctionGivesPartOfAFileThatShrank) {
  const std::string bases(4000, 'A');
  const std::array<std::pair<std::string, std::string>, 3> cases{
      {{"SELECT 1 FROM filter_screen('host', ?) WHERE interleaved = 0", fmt::format("@r\n{0}\n+\n{0}\n", bases)},
       {"SELECT 1 FROM sketch_files(?) WHERE per_record = 1", fmt::format(">{0}\n{0}\n", bases)},
       {"SELECT 1 FROM repertoire_files(?)", fmt::format("CASSLGF{0: <8000}\n", "")}}};
  for (const auto& [sql, record] : cases) {
    const std::string path = scratch_.write("input", repeated(record, 1600));
    const auto shrink = [&, bytes = 1500 * record.size()] { std::filesystem::resize_file(path, bytes); };
    EXPECT_THAT(error_after(shrink, sql, path), HasSubstr("changed while it was being read")) << sql;
  }
}

TEST_F(UnsteadyFiles, APipeThatWasReadIsRefused) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  ASSERT_EQ(write(ends[1], kRead.data(), kRead.size()), std::ssize(kRead));
  close(ends[1]);
  const std::string path = fmt::format("/dev/fd/{}", ends[0]);
  EXPECT_THAT(db_.error(fmt::format("SELECT sketch_file('{0}'), sketch_file('{0}')", path)),
              HasSubstr("can be read only once"));
  for (const char* function : {"filter_screen('host', ", "filter_split('host', ", "sketch_files(", "repertoire_files("})
    EXPECT_THAT(db_.error(fmt::format("SELECT * FROM {}'{}')", function, path)), HasSubstr("can be read only once"));
  close(ends[0]);

  const Finished twice = run({built("kindb"), ":memory:", "SELECT sketch_file('-'), sketch_file('-')"}, kRead);
  EXPECT_THAT(twice.err, HasSubstr("standard input can be read only once"));
  EXPECT_EQ(twice.status, 1);
}

TEST_F(UnsteadyFiles, ANamedPipeHasOneReaderInAStatementAndMayBeFilledAgain) {
  const std::string path = scratch_ / "pipe";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  {
    const auto first = open_raw(path);
    EXPECT_THAT(error_of([&] { static_cast<void>(open_raw(path)); }), HasSubstr("can be read only once"));
  }
  for (const size_t reads : {2, 3}) {
    const std::jthread writer([&] { std::ofstream(path) << repeated(kRead, reads); });
    EXPECT_EQ(db_.one("SELECT contigs FROM sketch_files(?)", path), std::to_string(reads));
  }
  const std::jthread writer([&] { std::ofstream(path) << kRead; });
  EXPECT_THAT(
      db_.error(fmt::format(
          "SELECT name FROM sketch_files('{0}') UNION ALL SELECT read FROM filter_screen('host', '{0}')", path)),
      HasSubstr("can be read only once"));
}

TEST_F(UnsteadyFiles, APipeInADirectoryIsNotWaitedFor) {
  scratch_.write("in/a.fa", ">a\nACGT\n");
  scratch_.write("in/a.tsv", "cdr3\nCASSLGF\n");
  for (const char* name : {"in/p.fa", "in/p.tsv"}) ASSERT_EQ(mkfifo((scratch_ / name).c_str(), 0600), 0);
  std::filesystem::create_symlink(scratch_ / "in/p.fa", scratch_ / "in/link.fa");
  ASSERT_THAT(db_.rows("SELECT name FROM source_files(?)", scratch_ / "in"), ElementsAre("a"));
  ASSERT_THAT(db_.rows("SELECT name FROM source_files(?)", scratch_ / "in/*.fa"), ElementsAre("a"));
  EXPECT_THAT(db_.rows("SELECT * FROM kindb_warnings").back(), HasSubstr("passed over 2 files"));
  EXPECT_THAT(db_.rows("SELECT cdr3 FROM repertoire_files(?)", scratch_ / "in"), ElementsAre("CASSLGF"));
}

}  // namespace
}  // namespace kindb::test
