// What the name and the first bytes of a file of reads show, which is the evidence for pairing it.
#pragma once

#include <array>

#include "engine/io/sample.h"
#include "engine/io/sequence_reader.h"

namespace kindb {

// A name such as "S1_R2_001", "S1_2" or "S1_2U".
struct MateName {
  std::string sample;  // the name without its mark: "S1"
  int mate = 0;        // 0 if it has no mark
  bool unpaired = false;

  static MateName of(const std::string& name);
};

// Whether two paths differ only in digits that stand as a mate's number does, as "a_R1_val_1" and "a_R2_val_2" do.
[[nodiscard]] bool differ_in_mate_marks(std::string_view first, std::string_view second);

// The first two reads of a file, or the first alone if it is long.
struct FirstReads {
  struct Read {
    std::string name;
    std::string letters;  // the first few dozen
  };

  bool readable = false;  // a pipe is not
  SequenceFormat format = SequenceFormat::kUnknown;
  int mate = 0;  // as the first title says
  size_t count = 0;
  std::array<Read, 2> reads;

  // Throws nothing for a bad file. Thread-safe.
  static FirstReads of(const Sample& file);

  // Whether `second` has the mates of these reads, by their names.
  [[nodiscard]] bool agree_with(const FirstReads& second) const;
  // Whether they are the same reads, perhaps trimmed, and not their mates.
  [[nodiscard]] bool are_copies_of(const FirstReads& other) const;
  // Whether all are of one length, and too short to be more than a barcode.
  [[nodiscard]] bool are_barcodes() const;
};

}  // namespace kindb
