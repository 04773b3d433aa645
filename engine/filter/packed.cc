// The bytes are runs of letters of the alphabet, each after its length as a uint32.
#include "engine/filter/packed.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/simd/bases.h"

namespace kindb {
namespace {

constexpr size_t kLongestRun = 64 << 10;

size_t packed_bytes(size_t letters, Alphabet alphabet) {
  return alphabet == Alphabet::kDna ? 2 * divide_up(letters, 8) : letters;
}

// Removes the first run from `packed`, and appends its letters and a break to `text`, if there is one.
void take_run(PackedSequences& packed, Alphabet alphabet, std::string* text) {
  static constexpr auto kQuartets = [] {
    std::array<std::array<char, 4>, 256> quartets{};
    for (size_t i = 0; i < 4 * quartets.size(); ++i) quartets[i / 4][i % 4] = "ACTG"[i / 4 >> 2 * (i % 4) & 3];
    return quartets;
  }();
  uint32_t length = 0;
  std::memcpy(&length, packed.data(), sizeof length);
  const PackedSequences run = packed.subspan(sizeof length, packed_bytes(length, alphabet));
  packed = packed.subspan(sizeof length + run.size());
  if (text == nullptr) return;
  const size_t start = text->size();
  if (alphabet == Alphabet::kDna) {
    text->resize(start + 4 * run.size());
    char* out = text->data() + start;
    for (size_t i = 0; i < run.size(); ++i) std::memcpy(out + 4 * i, kQuartets[static_cast<size_t>(run[i])].data(), 4);
  } else {
    text->append(reinterpret_cast<const char*>(run.data()), length);
  }
  text->resize(start + length);
  text->push_back('*');
}

}  // namespace

void SequencePacker::add(SequenceReader& reader, const Poll& poll) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(kLongestRun + SequenceReader::kSlack);
  const auto is_letter = [&](char letter) { return is_letter_of(params_.alphabet, letter); };
  for (; reader.next_record(); ++sequences) {
    for (size_t kept = 0, filled = kLongestRun; filled == kLongestRun; kept = params_.k - 1) {
      if (poll) poll();
      if (kept != 0) std::memcpy(buffer.get(), buffer.get() + kLongestRun - kept, kept);
      filled = kept + reader.read({buffer.get() + kept, kLongestRun - kept});
      letters += filled - kept;
      const std::string_view text(buffer.get(), filled);
      if (params_.alphabet == Alphabet::kDna && simd::count_bases(text).acgt == filled) {
        add_run(text);
        continue;
      }
      for (const char* end = text.begin(); end != text.end();) {
        const char* begin = std::find_if(end, text.end(), is_letter);
        end = std::find_if_not(begin, text.end(), is_letter);
        add_run({begin, end});
      }
    }
  }
}

// Eight bases are read at a time, the last few from the buffer's slack.
void SequencePacker::add_run(std::string_view run) {
  if (std::ssize(run) < params_.k) return;
  const auto length = static_cast<uint32_t>(run.size());
  const size_t start = needed_bytes;
  needed_bytes += sizeof length + packed_bytes(length, params_.alphabet);
  kmers += length - params_.k + 1;
  if (needed_bytes > most_bytes_) return;
  // Growing holds the bytes twice, so grow for the last time while that fits. Untouched pages take no memory.
  if (needed_bytes > most_bytes_ / 4) bytes.reserve(most_bytes_);
  bytes.resize(needed_bytes);
  std::memcpy(&bytes[start], &length, sizeof length);
  std::byte* out = &bytes[start + sizeof length];
  if (params_.alphabet != Alphabet::kDna) return static_cast<void>(std::memcpy(out, run.data(), length));
  for (size_t at = 0; at < length; at += 8) {
    uint64_t codes = 0;
    std::memcpy(&codes, run.data() + at, sizeof codes);
    codes = codes >> 1 & 0x0303030303030303;
    codes = (codes | codes >> 6) & 0x000F000F000F000F;
    codes = (codes | codes >> 12) & 0x000000FF000000FF;
    const auto eight = static_cast<uint16_t>(codes | codes >> 24);
    std::memcpy(out + at / 4, &eight, sizeof eight);
  }
}

void for_each_text(Runtime& runtime, std::span<const PackedSequences> all, Alphabet alphabet,
                   const std::stop_token& stop, const std::function<void(std::string_view)>& visit) {
  constexpr size_t kJobBytes = 64 << 10;
  static_assert(4 * kJobBytes + kLongestRun < kLongestText);
  std::vector<PackedSequences> jobs;
  for (PackedSequences rest : all) {
    while (!rest.empty()) {
      const PackedSequences from = rest;
      while (!rest.empty() && from.size() - rest.size() < kJobBytes) take_run(rest, alphabet, nullptr);
      jobs.push_back(from.first(from.size() - rest.size()));
    }
  }
  std::vector<std::string> texts(runtime.settings().threads);
  runtime.parallel_for(jobs.size(), [&](size_t job, int worker) {
    throw_if_stopped(stop);
    std::string text = std::move(texts[worker]);
    text.clear();
    while (!jobs[job].empty()) take_run(jobs[job], alphabet, &text);
    visit(text);
    texts[worker] = std::move(text);
  });
}

}  // namespace kindb
