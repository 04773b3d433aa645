// SELECT genome_store_sequences('refs');  -- gives the number of sequences that it added
#include "sql/genomes/stored_sequences.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "engine/align/pair_aligner.h"
#include "sql/connection/registry.h"

namespace kindb::sql {
namespace {

constexpr size_t kSequencePartBytes = 1 << 20;

struct SequenceToStore {
  int64_t id;
  std::string name;
  std::string path;
  Sketch sketch;
  std::vector<std::byte> packed;
};

class SequenceStorer {
 public:
  SequenceStorer(Connection& connection, GenomeTable& table)
      : connection_(connection),
        table_(table),
        runtime_(connection.runtime()),
        // While it is packed, a base takes a little over a byte.
        most_bases_(std::min<size_t>(runtime_->settings().memory / 4, 256 << 20)),
        files_(table.genome_options().recipe,
               static_cast<align::Position>(most_bases_ / 4 / runtime_->settings().threads)) {}

  size_t run() {
    std::vector<int64_t> ids = table_.snapshot()->ids;
    StoredSequences stored(table_);
    std::erase_if(ids, [&](int64_t id) { return stored.has(id); });
    size_t bases = 0;
    for (const int64_t id : ids) {
      connection_.poll()();
      SequenceToStore next{id, "", "", table_.sketch_of(id), {}};
      const auto read = [&](const Statement& row) {
        next.name = row[0].text();
        next.path = row[1].text();
      };
      table_.sql().for_each("SELECT name, path FROM " + table_.rows_table() + " WHERE id = ?", read, id);
      const size_t weight = next.sketch.stats.bases + next.sketch.scores.size() * sizeof(Score);
      if (bases + weight > most_bases_) {
        store_batch();
        bases = 0;
      }
      bases += weight;
      batch_.push_back(std::move(next));
    }
    store_batch();
    if (lacking_ != 0) {
      connection_.warn(
          fmt::format("no sequence was stored for {} of the genomes, such as {}, with no assembly file as it was added",
                      lacking_, quote_text(first_lacking_)));
    }
    return added_;
  }

 private:
  void read_batch(const std::stop_token& stop) {
    runtime_->parallel_for(batch_.size(), [&](size_t at, int) {
      SequenceToStore& genome = batch_[at];
      const ReadOptions options = runtime_->read_options(stop);
      if (genome.sketch.stats.bases > align::kMostBases || !files_.is_assembly(genome.path, options)) return;
      align::require_room_to_align(runtime_->settings(), genome.sketch.stats, genome.sketch.stats);
      if (const auto bases = files_.read(genome.path, genome.name, genome.sketch, options))
        genome.packed = bases->to_bytes();
    });
  }

  // Outside a transaction, each batch is committed, so that an interrupted call resumes.
  void store_batch() {
    run_polled(*runtime_, connection_.poll(), [&](const std::stop_token& stop) { read_batch(stop); });
    const Database db = connection_.db();
    db.execute("SAVEPOINT kindb_sequences");
    try {
      StoredSequences stored(table_);
      for (const SequenceToStore& genome : batch_) {
        if (genome.packed.empty()) {
          if (lacking_++ == 0) first_lacking_ = genome.name;
          continue;
        }
        stored.write(genome.id, genome.packed);
        ++added_;
      }
      db.execute("RELEASE kindb_sequences");
    } catch (...) {
      // After some failures SQLite has rolled back already.
      for (const char* undo : {"ROLLBACK TO kindb_sequences", "RELEASE kindb_sequences"}) {
        if (auto statement = db.try_prepare(undo)) statement->step_ignoring_errors();
      }
      throw;
    }
    batch_.clear();
  }

  Connection& connection_;
  GenomeTable& table_;
  std::shared_ptr<Runtime> runtime_;
  size_t most_bases_;
  align::GenomeFiles files_;
  std::vector<SequenceToStore> batch_;
  size_t added_ = 0;
  size_t lacking_ = 0;
  std::string first_lacking_;
};

// A version of kindb that keeps no sequences may have deleted genomes, or dropped their table.
void forget_sequences_of_deleted_genomes(Connection& connection, Database copy) {
  if (!copy.try_prepare("SELECT collection, id FROM main.kindb_sequences")) return;
  std::string live = "0";
  for (const OpenCollection& table : OpenCollection::all_in(*Catalogue::of(connection, "main"))) {
    live += fmt::format(" OR collection = {} AND id IN (SELECT id FROM {})", table->log().collection(),
                        table->rows_table());
  }
  copy.execute(fmt::format("DELETE FROM main.kindb_sequences WHERE NOT ({})", live));
}

}  // namespace

StoredSequences::StoredSequences(GenomeTable& table)
    : table_(table),
      name_(table.catalogue().qualify("kindb_sequences")),
      collection_(table.log().collection()),
      exists_(table.sql()
                  .integer("SELECT 1 FROM " + table.catalogue().qualify("sqlite_master") +
                           " WHERE name = 'kindb_sequences' AND rootpage != 0")
                  .has_value()) {}

bool StoredSequences::has_any() {
  return exists_ && table_.sql().integer("SELECT 1 FROM " + name_ + " WHERE collection = ? LIMIT 1", collection_);
}

bool StoredSequences::has(int64_t id) {
  return exists_ && table_.sql().integer("SELECT 1 FROM " + name_ + " WHERE collection = ? AND id = ? AND part = 0",
                                         collection_, id);
}

std::vector<std::byte> StoredSequences::read(int64_t id) {
  std::vector<std::byte> bytes;
  if (!exists_) return bytes;
  const std::string parts = " FROM " + name_ + " WHERE collection = ? AND id = ?";
  bytes.reserve(table_.sql().integer("SELECT sum(length(bytes))" + parts, collection_, id).value_or(0));
  const auto append = [&](const Statement& row) {
    const Bytes part = row[0].blob();
    bytes.insert(bytes.end(), part.begin(), part.end());
  };
  table_.sql().for_each("SELECT bytes" + parts + " ORDER BY part", append, collection_, id);
  return bytes;
}

void StoredSequences::write(int64_t id, std::span<const std::byte> bytes) {
  if (!exists_) {
    table_.connection().db().execute(
        "CREATE TABLE IF NOT EXISTS " + name_ +
        "(collection INTEGER, id INTEGER, part INTEGER, bytes BLOB NOT NULL, PRIMARY KEY (collection, id, part))");
  }
  exists_ = true;
  for (size_t at = 0; at < bytes.size(); at += kSequencePartBytes) {
    table_.sql().run("INSERT OR REPLACE INTO " + name_ + " VALUES (?, ?, ?, ?)", collection_, id,
                     at / kSequencePartBytes, bytes.subspan(at, std::min(kSequencePartBytes, bytes.size() - at)));
  }
}

void StoredSequences::remove(int64_t id) {
  if (exists_) table_.sql().run("DELETE FROM " + name_ + " WHERE collection = ? AND id = ?", collection_, id);
}

void StoredSequences::remove_all() {
  if (exists_) table_.sql().run("DELETE FROM " + name_ + " WHERE collection = ?", collection_);
}

void add_stored_sequences(Registry& registry) {
  const auto connection = registry.connection;
  const auto store = [connection](Arguments arguments, Result result) {
    const OpenGenomes table(*connection, arguments[0].text());
    result.set(SequenceStorer(*connection, *table).run());
  };
  registry.functions.push_back(
      {"genome_store_sequences", "SELECT genome_store_sequences('refs')", 1, 1, Function::kActs, store});
  registry.copy_cleaners.emplace_back(
      [connection](Database copy) { forget_sequences_of_deleted_genomes(*connection, copy); });
}

}  // namespace kindb::sql
