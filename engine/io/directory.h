// Choosing, among all that lies below a directory, the files that are a source's.
#pragma once

#include <vector>

#include "engine/core/alphabet.h"
#include "engine/core/error.h"
#include "engine/io/file_names.h"

namespace kindb {

// Both are sorted by path.
struct DirectoryFiles {
  std::vector<std::string> taken;
  std::vector<std::string> passed_over;  // less hidden files, and for tables less those with other suffixes
};

// A usual suffix is believed, and other files are known by their content. Where several hold one genome, in other
// formats or as extracts, the whole FASTA is preferred. Follows links. Throws InputError.
[[nodiscard]] DirectoryFiles list_directory(const std::string& directory, SourceKind kind, const Poll& poll);

// Whether a regular file begins with a well-formed record of this alphabet.
[[nodiscard]] bool holds_sequences(const std::string& path, Alphabet alphabet);

}  // namespace kindb
