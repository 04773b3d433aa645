#pragma once

#include <span>

#include "engine/core/error.h"
#include "engine/io/file_names.h"
#include "engine/io/sample.h"

namespace kindb {

struct SourceListing {
  std::vector<Sample> samples;
  std::vector<std::string> passed_over;  // files that were found and left out, of which the user should be told
};

// The files of some sources, each file once and as a sample of its own. A source is a file, a pipe, "-", a directory
// (its files of this kind at any depth, sorted by path), a glob, or "@list" with one of these a line or a sheet of
// samples. One that stands for no file throws InputError, or gives that error's message to `skip`, if there is one.
// Safe to call from several threads.
[[nodiscard]] SourceListing list_sources(std::span<const std::string> sources, SourceKind kind, const Poll& poll,
                                         const std::function<void(std::string_view)>& skip = nullptr);
// The same for one source, as paths.
[[nodiscard]] std::vector<std::string> list_source(const std::string& source, const Poll& poll = {},
                                                   SourceKind kind = SourceKind::kDna);

}  // namespace kindb
