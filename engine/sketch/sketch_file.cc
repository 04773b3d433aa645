#include "engine/sketch/sketch_file.h"

#include <fmt/format.h>

namespace kindb {

void SketchFile::adopt(const Recipe& table, const std::string& path) {
  if (blacklist_name && !table.blacklist) {
    throw InputError(
        fmt::format("{}: its sketches were made with the blacklist {}, which queries need too; supply that file, as in "
                    "genomes(like='{}', blacklist='FILE') or `kindb add --blacklist FILE`",
                    path, *blacklist_name, path));
  }
  if (blacklist_name) recipe.use(table.blacklist);
  if (recipe.params == table.params) return;
  throw InputError(
      fmt::format("{}: its sketches have {}, but the table has {}; make a table for them with genomes(like='{}')", path,
                  describe(recipe.params), describe(table.params), path));
}

std::optional<std::string_view> sketch_file_format(std::string_view head) {
  if (head.starts_with(kCuddlMagic)) return "cuddl";
  return first_mark(head) == '#' && sequence_format(head) != SequenceFormat::kGff ? std::optional("a48") : std::nullopt;
}

std::unique_ptr<SketchFile> open_sketch_file(std::unique_ptr<PrefixedStream>& bytes, const std::string& path) {
  const auto format = sketch_file_format(bytes->head());
  return !format ? nullptr : (format == "a48" ? open_a48 : open_cuddl)(std::move(bytes), path);
}

}  // namespace kindb
