#pragma once

#include <string>
#include <vector>

#include "engine/core/error.h"

namespace kindb {

// Decides which of a directory's files belong to a source, by their suffixes.
enum class SourceKind : uint8_t { kDna, kProtein, kTables };

// The files that `source` stands for, each once: a file, a pipe, "-", a directory (its sequence files at any depth,
// sorted by path), a glob, or "@list" with one of these a line. Throws InputError if there are none.
[[nodiscard]] std::vector<std::string> list_source(const std::string& source, const Poll& poll = {},
                                                   SourceKind kind = SourceKind::kDna);

// The file's name less its compression and sequence suffixes: "bins/bin.12.fa.gz" gives "bin.12".
[[nodiscard]] std::string name_from_file(const std::string& path, SourceKind kind = SourceKind::kDna);

[[nodiscard]] bool is_sequence_file(std::string path);
[[nodiscard]] bool is_reads_file(std::string path);

// Of a name such as "S1_R2_001" or "S1_2": the sample, "S1", and the mate, 2. The mate is 0 if the name shows none.
struct MateName {
  std::string sample;
  int mate;
};
[[nodiscard]] MateName split_mate(const std::string& name);

// `path` made absolute, so that it still names the file when read from another directory. "-" stays as it is.
[[nodiscard]] std::string absolute_path(const std::string& path);

}  // namespace kindb
