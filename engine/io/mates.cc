// Files that are named as mates are compared first. The rest are grouped by the name of their first read, so no file is
// compared with more than a few others.
#include "engine/io/mates.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <tuple>
#include <unordered_map>

#include "engine/core/words.h"
#include "engine/io/mate_evidence.h"
#include "engine/io/read_names.h"

namespace kindb {
namespace {

struct MateCandidate {
  Sample* file;
  MateName name = {};
  FirstReads first = {};

  [[nodiscard]] bool is_single() const { return file->paths.size() == 1; }
  [[nodiscard]] bool is_fastq() const { return first.format == SequenceFormat::kFastq && first.count != 0; }
  // Equal for the files of one folder and one row of a sheet, with this name.
  [[nodiscard]] std::string in_folder(std::string_view what) const {
    return fmt::format("{}\n{}\n{}", file->pool, std::string_view(file->path).substr(0, file->path.rfind('/')), what);
  }
};

size_t common_prefix(std::string_view first, std::string_view second) {
  return std::ranges::mismatch(first, second).in1 - first.begin();
}

// Higher for paths that are more alike.
std::tuple<bool, size_t, size_t> likeness_of_paths(const std::string& first, const std::string& second) {
  const size_t common_suffix =
      std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend()).first - first.rbegin();
  return {differ_in_mate_marks(first, second), common_prefix(first, second), common_suffix};
}

// As "gut_Fwd" and "gut_Rev" do, and neither "gut" and "skin" nor "gut_10" and "gut_11".
bool part_at_a_word(const std::string& first, const std::string& second) {
  const size_t at = common_prefix(first, second);
  return at != 0 && std::string_view("._-").find(first[at - 1]) != std::string_view::npos &&
         std::isalpha(static_cast<unsigned char>(first[at])) != 0;
}

// What both names begin with, less a word for mates: "gut" for "gut_Fwd" and "gut_Rev", "day1" for "day1R1" and
// "day1R2".
std::string shared_name(const std::string& first, const std::string& second) {
  if (first == second) return first;
  std::string_view name = std::string_view(first).substr(0, common_prefix(first, second));
  for (const std::string_view word : {"Read", "read", "mate", "pair", "end", "R", "r"}) {
    if (!name.ends_with(word)) continue;
    const std::string_view rest = name.substr(0, name.size() - word.size());
    const bool within_word =
        word[0] != 'R' && !rest.empty() && std::isalpha(static_cast<unsigned char>(rest.back())) != 0;
    if (!within_word) name = rest;
    break;
  }
  name = name.substr(0, name.find_last_not_of("._- ") + 1);
  return name.empty() ? first : std::string(name);
}

bool all_names_agree(const std::string& first, const std::string& second, const Poll& poll) try {
  constexpr size_t kReadsAtOnce = 64;
  std::array<ReadsFile, 2> files{ReadsFile(open_bytes(first), first, Alphabet::kDna, /*keep_text=*/false, SIZE_MAX),
                                 ReadsFile(open_bytes(second), second, Alphabet::kDna, /*keep_text=*/false, SIZE_MAX)};
  for (std::array<Reads, 2> reads;;) {
    if (poll) poll();
    for (const int file : {0, 1})
      files[file].read(reads[file], [](const Reads& some) { return some.size() == kReadsAtOnce; });
    if (reads[0].size() != reads[1].size() || reads[0].size() == 0) return reads[0].size() == reads[1].size();
    for (size_t read = 0; read < reads[0].size(); ++read) {
      if (!are_mates(reads[0].name(read), reads[1].name(read))) return false;
    }
  }
} catch (const InputError&) {
  return true;  // they agreed up to the damage, which should fail both
}

class MateFinder {
 public:
  MateFinder(SourceListing& listing, bool fasta_too, Runtime& runtime, const Poll& poll)
      : listing_(listing), fasta_too_(fasta_too), poll_(poll) {
    for (Sample& file : listing.samples) files_.push_back({&file});
    const size_t at_once = 64 * static_cast<size_t>(runtime.settings().threads);
    for (size_t begin = 0; begin < files_.size(); begin += at_once) {
      if (poll) poll();
      runtime.parallel_for(std::min(at_once, files_.size() - begin),
                           [&](size_t i, int) { glance_at(files_[begin + i]); });
    }
  }

  std::vector<std::string> run() && {
    pass_over_index_reads();
    pair_those_named_as_mates();
    std::map<std::string, std::vector<MateCandidate*>> by_first_read;
    for (MateCandidate& file : files_) {
      if (file.is_single() && file.is_fastq())
        by_first_read[file.file->pool + '\n' + fragment_name(file.first.reads[0].name)].push_back(&file);
    }
    for (const auto& [name, group] : by_first_read) pair_within(group);
    pool_orphans();
    std::vector<std::string> warnings = warn_of_singles();
    std::erase_if(listing_.samples, [](const Sample& sample) { return sample.paths.empty(); });
    return warnings;
  }

 private:
  void glance_at(MateCandidate& file) const {
    file.name = MateName::of(file.file->name);
    const std::string& path = file.file->path;
    if (is_sequence_file(path) && !is_reads_file(path) && !(fasta_too_ && file.name.mate != 0)) {
      file.name.mate = 0;
      return;
    }
    file.first = FirstReads::of(*file.file);
    if (file.first.format == SequenceFormat::kFasta && !fasta_too_) file.name.mate = 0;
  }

  // A barcode is a mate where it is named as that of the only file of longer reads, as in Drop-seq.
  void pass_over_index_reads() {
    if (std::ranges::none_of(files_, [](const MateCandidate& file) { return file.first.are_barcodes(); })) return;
    const auto fragment = [](const MateCandidate& file) {
      return file.in_folder(fragment_name(file.first.reads[0].name));
    };
    std::unordered_map<std::string, std::vector<const MateCandidate*>> longer;
    for (const MateCandidate& file : files_) {
      if (file.is_fastq() && !file.first.are_barcodes()) longer[fragment(file)].push_back(&file);
    }
    for (MateCandidate& file : files_) {
      const auto others = file.is_fastq() && file.first.are_barcodes() ? longer.find(fragment(file)) : longer.end();
      if (others == longer.end()) continue;
      const MateCandidate& other = *others->second[0];
      const bool agrees = file.first.agree_with(other.first) || other.first.agree_with(file.first);
      const bool is_mate = others->second.size() == 1 && differ_in_mate_marks(file.file->path, other.file->path);
      if (!agrees || is_mate || file.first.are_copies_of(other.first)) continue;
      listing_.passed_over.push_back(std::move(file.file->paths[0]));
      file.file->paths.clear();
    }
  }

  void pair_those_named_as_mates() {
    std::unordered_map<std::string, std::array<MateCandidate*, 2>> by_sample(files_.size());
    for (MateCandidate& file : files_) {
      if (file.name.mate == 0 || file.name.unpaired || !file.is_single()) continue;
      auto& [first, second] = by_sample[file.in_folder(file.name.sample)];
      MateCandidate*& place = file.name.mate == 1 ? first : second;
      if (place != nullptr) continue;
      place = &file;
      if (first == nullptr || second == nullptr) continue;
      if (!first->first.readable || !second->first.readable || first->first.agree_with(second->first)) {
        join(*first, *second, first->name.sample);
      } else if (first->first.count != 1 && second->first.count != 1) {  // long reads have no mates to lose
        disagreeing_.push_back(first->is_fastq() ? first : second);
      }
    }
    for (const auto& [sample, mates] : by_sample) {
      if (mates[0] == nullptr || mates[1] == nullptr) lone_.push_back(mates[mates[0] != nullptr ? 0 : 1]);
    }
  }

  static bool may_be_mates(const MateCandidate& a, const MateCandidate& b) {
    const bool same_mate =
        a.first.mate != 0 || b.first.mate != 0
            ? a.first.mate == b.first.mate
            : a.name.mate != 0 && a.name.mate == b.name.mate && !differ_in_mate_marks(a.file->path, b.file->path);
    return !same_mate && (a.first.agree_with(b.first) || b.first.agree_with(a.first)) &&
           !a.first.are_copies_of(b.first);
  }

  // Simulators give every sample's reads the same names, so a group may be large. Two files are paired if each has
  // the path that is most like the other's.
  void pair_within(const std::vector<MateCandidate*>& group) {
    constexpr size_t kReach = 16;
    std::vector<std::optional<size_t>> likeliest(group.size());
    for (size_t i = 0; i < group.size(); ++i) {
      if (poll_ && i % 256 == 255) poll_();
      std::optional<std::tuple<bool, size_t, size_t>> best;
      for (size_t j = i - std::min(i, kReach); j < std::min(group.size(), i + kReach + 1); ++j) {
        if (j == i || !may_be_mates(*group[i], *group[j])) continue;
        const auto likeness = likeness_of_paths(group[i]->file->path, group[j]->file->path);
        if (likeness >= best) likeliest[i] = likeness > best ? j : i;  // itself, for a tie
        best = std::max(best, std::optional(likeness));
      }
      if (likeliest[i] == i) undecided_.push_back(group[i]);
    }
    for (size_t i = 0; i < group.size(); ++i) {
      if (const size_t j = likeliest[i].value_or(i); j > i && likeliest[j] == i)
        pair_if_confirmed(group[i], group[j], /*in_crowd=*/group.size() > 2);
    }
  }

  void pair_if_confirmed(MateCandidate* first, MateCandidate* second, bool in_crowd) {
    if (std::tie(second->first.mate, second->first.reads[0].name, second->file->path) <
        std::tie(first->first.mate, first->first.reads[0].name, first->file->path))
      std::swap(first, second);
    const bool numbered = first->first.mate != 0 || differ_in_mate_marks(first->file->path, second->file->path);
    if (!numbered && in_crowd && !part_at_a_word(first->file->path, second->file->path))
      return undecided_.push_back(first);
    if (numbered || all_names_agree(first->file->paths[0], second->file->paths[0], poll_))
      join(*first, *second, shared_name(first->file->name, second->file->name));
  }

  void join(MateCandidate& first, MateCandidate& second, std::string name) {
    first.file->pair_with(*second.file);
    first.file->name = std::move(name);
    any_pair_ = true;
  }

  // Reads that lost their mates are named as the pair is, as in SRR1.fastq beside SRR1_1.fastq and SRR1_2.fastq.
  void pool_orphans() {
    const auto may_be_orphans = [](const MateCandidate& file) {
      return file.is_single() && (file.is_fastq() || is_reads_file(file.file->path));
    };
    if (std::ranges::none_of(files_, may_be_orphans)) return;
    std::unordered_map<std::string, Sample*> pairs;
    for (const MateCandidate& file : files_) {
      if (file.file->pairs != 0) pairs.emplace(file.in_folder(file.file->name), file.file);
    }
    for (const MateCandidate& file : files_) {
      if (!may_be_orphans(file)) continue;
      const auto pair = pairs.find(file.in_folder(file.name.unpaired ? file.name.sample : file.file->name));
      if (pair != pairs.end()) pair->second->absorb(*file.file);
    }
  }

  [[nodiscard]] std::vector<std::string> warn_of_singles() const {
    std::vector<std::string> warnings;
    const auto warn = [&](const std::vector<const MateCandidate*>& files, std::string_view cause) {
      std::vector<std::string> paths;
      for (const MateCandidate* file : files) {
        if (file->is_single() && file->is_fastq()) paths.push_back(file->file->paths[0]);
      }
      std::ranges::sort(paths);
      if (!paths.empty()) warnings.push_back(fmt::format("{}: read without mates, since {}", some_of(paths), cause));
    };
    warn(disagreeing_, "the file that is named as their mates has other reads, or another order");
    warn(undecided_, "several files have the same read names; name two of them with _R1 and _R2 to pair them");
    if (any_pair_ || fasta_too_) warn(lone_, "no other file in the source has them");
    return warnings;
  }

  SourceListing& listing_;
  bool fasta_too_;
  const Poll& poll_;
  std::vector<MateCandidate> files_;
  bool any_pair_ = false;
  std::vector<const MateCandidate*> disagreeing_, undecided_, lone_;
};

}  // namespace

std::vector<std::string> pair_mates(SourceListing& listing, bool fasta_too, Runtime& runtime, const Poll& poll) {
  return MateFinder(listing, fasta_too, runtime, poll).run();
}

}  // namespace kindb
