// Other tools' files of sketches: BBTools' A48 text, and cuDDL's version-3 database.
#pragma once

#include "engine/io/staged_path.h"
#include "engine/sketch/sketcher.h"

namespace kindb {

class SketchFile : public SketchReader {
 public:
  // How its sketches were made. An A48 file only names its blacklist, so the recipe then lacks it.
  Recipe recipe;
  std::optional<std::string> blacklist_name;

  // Makes its sketches those of `table`. Throws InputError, with the fix, if they were made otherwise.
  void adopt(const Recipe& table, const std::string& path);
};

// "a48" or "cuddl", by a file's first bytes.
[[nodiscard]] std::optional<std::string_view> sketch_file_format(std::string_view head);

// Null, leaving `bytes` as it is, if the content is not a file of sketches. Malformed content throws InputError.
[[nodiscard]] std::unique_ptr<SketchFile> open_sketch_file(std::unique_ptr<PrefixedStream>& bytes,
                                                           const std::string& path);

struct SketchesToWrite {
  Recipe recipe;
  std::string blacklist_name;
  size_t count;
  std::function<std::string(size_t)> name_of;
  std::function<Sketch(size_t)> sketch_of;
};

// Each throws InputError if its tool does not use the recipe's hash.
void write_a48(const SketchesToWrite& sketches, OutputFile& out);
void write_cuddl(const SketchesToWrite& sketches, OutputFile& out);

[[nodiscard]] std::unique_ptr<SketchFile> open_a48(std::unique_ptr<ByteStream> bytes, const std::string& path);
[[nodiscard]] std::unique_ptr<SketchFile> open_cuddl(std::unique_ptr<ByteStream> bytes, const std::string& path);

constexpr std::string_view kCuddlMagic{"CUDDLDB\0", 8};
constexpr size_t kSketchesAtOnce = 256;

}  // namespace kindb
