#include <unistd.h>

#include <cstring>
#include <thread>

#include "storage/error.h"
#include "storage/file.h"
#include "storage/segment.h"
#include "tests/support/files.h"

namespace kindb::storage {
namespace {

using testing::HasSubstr;

class Stored : public testing::Test {
 protected:
  [[nodiscard]] Store open() const {
    return {path_, [] { return mode_t{0644}; }, nullptr};
  }

  // Record i is filled with the byte `fill` + i.
  static SegmentName write(Store& store, size_t record_size, size_t records, int fill = 0) {
    const SegmentName name{{}, random_id()};
    SegmentWriter writer(store, name, nullptr);
    writer.begin_section(record_size);
    for (size_t i = 0; i < records; ++i) writer.append(std::vector(record_size, static_cast<std::byte>(fill + i)));
    writer.finish();
    return name;
  }

  static bool holds(const Segment& segment, int fill = 0) {
    const Section& section = segment.section(0);
    for (size_t i = 0; i < section.size(); ++i) {
      if (std::memcmp(section.record(i).data(),
                      std::vector(section.record_size(), static_cast<std::byte>(fill + i)).data(),
                      section.record_size()) != 0)
        return false;
    }
    return true;
  }

  test::Scratch scratch_;
  std::string path_ = scratch_ / "x.kindb-store";
};

TEST_F(Stored, RecordsOfAnySizeComeBackWholeAndAligned) {
  Store store = open();
  for (const auto& [size, count] :
       {std::pair<size_t, size_t>{1, 1}, {4096, 1024}, {4096, 1025}, {300000, 70}, {5 << 20, 2}, {16, 0}}) {
    const Segment segment(store, write(store, size, count));
    EXPECT_EQ(segment.section(0).size(), count);
    EXPECT_TRUE(holds(segment));
    EXPECT_TRUE(count == 0 || reinterpret_cast<uintptr_t>(segment.section(0).locate(0)) % 4096 == 0);
  }
  EXPECT_NO_THROW(store.check_tree());
}

TEST_F(Stored, ADeepTreeWithManyFreePagesPassesItsCheck) {
  Store store = open();
  const SegmentName doomed{random_id(), random_id()}, kept{random_id(), random_id()};
  std::vector<Store::Entry> entries;
  for (size_t chunk = 0; chunk < 8000; ++chunk)
    entries.push_back({Key::of(chunk % 3 == 0 ? kept : doomed, 0, chunk), {}});
  store.put(entries);
  EXPECT_NO_THROW(store.check_tree());
  store.erase({&doomed, 1});
  EXPECT_NO_THROW(store.check_tree());
  test::flip_byte(path_, 112), test::flip_byte(path_, 4096 + 112);  // each header's count of entries
  EXPECT_THROW(store.check_tree(), StoreError);
}

// Readers hold no LMDB transaction, so everything rests on this.
TEST_F(Stored, AValueStaysWhereItIsWhileOthersComeAndGoAndTheMapGrows) {
  Store reader = open(), writer = open();
  const Segment tiny(reader, write(writer, 1, 1, 7)), large(reader, write(writer, 4096, 100, 9));
  for (int round = 0; round < 150; ++round) {
    const SegmentName name = write(writer, 4096, round % 30 == 0 ? 6000 : 1 + round % 5, round);
    ASSERT_TRUE(holds(Segment(reader, name), round));
    if (round % 30 != 0) writer.erase({&name, 1});
  }
  EXPECT_TRUE(holds(tiny, 7));
  EXPECT_TRUE(holds(large, 9));
}

TEST_F(Stored, ThreadsWithTheirOwnHandlesDoNotDisturbEachOther) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 25; ++round) {
        Store store = open();
        const SegmentName name = write(store, 5000, 9, thread);
        EXPECT_TRUE(holds(Segment(store, name), thread));
        if (round % 2 == 0) store.erase({&name, 1});
      }
    });
  }
  threads.clear();
  EXPECT_EQ(open().list().size(), 4 * 12);
}

TEST_F(Stored, AFlippedByteSpoilsOnlyItsOwnBlock) {
  Store store = open();
  const SegmentName name = write(store, 4096, 50, 100);
  test::flip_byte(path_, test::read_file(path_).find(std::string(4096, 120)) + 77);
  const Segment segment(store, name);
  EXPECT_EQ(segment.section(0).record(19)[0], std::byte{119});
  EXPECT_THAT(test::error_of([&] { static_cast<void>(segment.section(0).record(20)); }),
              HasSubstr("x.kindb-store: segment " + to_hex(name.segment) + " fails its checksum"));
  EXPECT_THAT(segment.section(0).damaged_records(nullptr), testing::ElementsAre(20));
}

TEST_F(Stored, ReadingNeverCreatesTheFile) {
  Store store = open();
  EXPECT_TRUE(store.list().empty());
  EXPECT_THAT(test::error_of([&] { Segment(store, {}); }), HasSubstr("the store is missing"));
  EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(Stored, ANewerFormatIsRefused) {
  Store store = open();
  const SegmentName name{random_id(), random_id()};
  const Key key = Key::of(name, Key::kManifestSection, 0);
  Manifest manifest{.version = kFormatVersion + 1};
  const auto bytes = std::as_bytes(std::span(&manifest, 1));
  manifest.checksum = checksum(bytes.first(bytes.size() - 8), seed_of(key));
  store.put(std::vector<Store::Entry>{{key, {bytes.begin(), bytes.end()}}});
  EXPECT_THAT(test::error_of([&] { Segment(store, name); }), HasSubstr("upgrade kindb"));
}

// As another writer's journal does.
TEST(Syncing, PassesOverAFileThatComesAndGoesButNotOneThatCannotBeOpened) {
  const test::Scratch scratch;
  const std::string path = scratch / "journal";
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (symlink("/dev/null", path.c_str()) == 0) unlink(path.c_str());
    }
  });
  for (int round = 0; round < 20'000; ++round) ASSERT_NO_THROW(sync_if_present(path));
  EXPECT_THROW(sync_if_present("/dev/null/journal"), StoreError);
}

}  // namespace
}  // namespace kindb::storage
