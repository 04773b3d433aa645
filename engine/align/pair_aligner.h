// Aligning many pairs of genomes on every thread, within the memory setting.
#pragma once

#include <list>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/align/alignment.h"
#include "engine/align/genome_files.h"
#include "engine/runtime/runtime.h"

namespace kindb::align {

// Where numbered genomes are to be had. It is called only on the thread that calls the PairAligner.
class GenomeDirectory {
 public:
  struct Entry {
    std::string name;
    std::string path;  // may be empty
    SequenceStats stats;
    bool stored = false;  // stored_bytes() has it
  };

  virtual ~GenomeDirectory() = default;
  [[nodiscard]] virtual Entry entry(uint32_t genome) = 0;
  [[nodiscard]] virtual std::vector<Score> scores(uint32_t genome) = 0;
  // What PackedGenome::to_bytes gave.
  [[nodiscard]] virtual std::vector<std::byte> stored_bytes(uint32_t genome) = 0;
};

// Throws InputError, with the setting that would do, if there is too little memory to align two such genomes.
void require_room_to_align(const Settings& settings, const SequenceStats& a, const SequenceStats& b);

// Reads sequences as they are needed, and keeps those used last. Results depend on neither the threads nor the memory.
// It borrows the runtime and the directory, and is for one thread. After an exception it may be used again.
class PairAligner {
 public:
  // Every genome was sketched by `recipe`. Throwing from `poll` abandons a call.
  PairAligner(Runtime& runtime, const Recipe& recipe, GenomeDirectory& directory, Poll poll);

  // A result for each pair, in order. One that is clearly below `min_ani` may be given no alignment. Throws InputError
  // if a pair does not fit in memory.
  [[nodiscard]] std::vector<AlignedPair> align(std::span<const RowPair> pairs, double min_ani = 0);

  // False if the genome has no sequence. True may prove wrong once its file is read.
  [[nodiscard]] bool may_have_sequence(uint32_t genome);

  // How many of the genomes met so far have no sequence, and the name of the first.
  [[nodiscard]] size_t lacking() const { return lacking_; }
  [[nodiscard]] const std::string& first_lacking() const { return first_lacking_; }

 private:
  struct Genome {
    GenomeDirectory::Entry entry;
    bool available = false;
    std::unique_ptr<const SeededGenome> loaded;
    std::list<uint32_t>::iterator place_in_recent;  // if it is loaded
    uint64_t last_group = 0;

    [[nodiscard]] size_t bytes() const { return SeededGenome::bytes_for(entry.stats); }
  };
  // Pairs whose genomes fit in memory together.
  struct Group {
    std::span<const size_t> pairs;
    std::vector<uint32_t> genomes;
    size_t workers = 0;
    size_t working_bytes = 0;  // of each
  };

  void meet(std::vector<uint32_t> genomes);
  void note_lacking(const Genome& genome);
  [[nodiscard]] std::vector<size_t> order_for_reuse(std::span<const RowPair> pairs);
  [[nodiscard]] Group next_group(std::span<const RowPair> pairs, std::span<const size_t> order);
  void load(const Group& group);
  using Body = std::function<void(size_t item, Workspace& workspace, const std::stop_token& stop)>;
  void run_on(size_t workers, size_t items, const Body& body);

  Runtime& runtime_;
  Recipe recipe_;
  GenomeDirectory& directory_;
  Poll poll_;
  size_t room_;
  GenomeFiles files_;
  std::unordered_map<uint32_t, Genome> genomes_;
  std::list<uint32_t> recent_;  // the loaded genomes, least recently used first
  size_t loaded_bytes_ = 0;
  uint64_t groups_ = 0;
  size_t lacking_ = 0;
  std::string first_lacking_;
};

}  // namespace kindb::align
