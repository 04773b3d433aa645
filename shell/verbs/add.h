// `kindb add`, for each kind of collection.
#pragma once

#include "shell/verbs/verb.h"

namespace kindb::shell {

void add_to_genomes(Session& session, const Given& given);
void add_to_filter(Session& session, const Given& given);
void add_to_receptors(Session& session, const Given& given);

struct ListedFile {
  std::string name;
  std::string given;  // as the source spelled it
  std::string path;
  std::string stamp;  // empty for a pipe
  double bytes;
};
// The files of the `sources` argument. `kind` is as source_files takes it.
[[nodiscard]] std::vector<ListedFile> list_sources(Session& session, const Given& given, std::string_view kind,
                                                   std::string_view name_from);
[[nodiscard]] double total_bytes(std::span<const ListedFile> files);

// Throws InputError unless `table` is a collection of this kind.
void require_kind(Session& session, const std::string& table, std::string_view kind);

}  // namespace kindb::shell
