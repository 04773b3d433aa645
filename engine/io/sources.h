#pragma once

#include <span>

#include "engine/core/error.h"
#include "engine/io/sample.h"

namespace kindb {

// Decides which of a directory's files belong to a source, by their suffixes. Genomes are DNA files that each need a
// name of their own.
enum class SourceKind : uint8_t { kGenomes, kDna, kProtein, kTables };

// The files of some sources, each file once and as a sample of its own. A source is a file, a pipe, "-", a directory
// (its files at any depth, sorted by path), a glob, or "@list" with one of these a line. One that stands for no file
// throws InputError, or gives that error's message to `skip`, if there is one. Safe to call from several threads.
[[nodiscard]] std::vector<Sample> list_sources(std::span<const std::string> sources, SourceKind kind, const Poll& poll,
                                               const std::function<void(std::string_view)>& skip = nullptr);
// The same for one source, as paths.
[[nodiscard]] std::vector<std::string> list_source(const std::string& source, const Poll& poll = {},
                                                   SourceKind kind = SourceKind::kDna);

// The file's name less its compression and sequence suffixes: "bins/bin.12.fa.gz" gives "bin.12".
[[nodiscard]] std::string name_from_file(const std::string& path, SourceKind kind = SourceKind::kDna);

[[nodiscard]] bool is_sequence_file(std::string path);
[[nodiscard]] bool is_reads_file(std::string path);

// `path` made absolute, so that it still names the file when read from another directory. "-" stays as it is.
[[nodiscard]] std::string absolute_path(const std::string& path);

}  // namespace kindb
