// The files of a source, named and checked against a table: what sketch_files and genome_search share.
#pragma once

#include "engine/sketch/file_sketches.h"
#include "sql/genomes/table.h"

namespace kindb::sql {

struct SourceFile {
  std::string given;  // as the source spelled it
  std::string name;
  std::string path;                  // absolute
  std::optional<std::string> stamp;  // size and time of change; a pipe has none
  uint64_t bytes;
};

// The arguments that say how a source is read.
std::vector<Column> with_source_options(std::vector<Column> columns);

// Lists the `source` argument of a call. Throws InputError if two files would get one name.
[[nodiscard]] std::vector<SourceFile> list_files(Connection& connection, const Call& call);

enum class Known : uint8_t {
  kNo,
  kYes,
  kPerhaps,  // the table has its name, but from a file that was elsewhere or has been touched since
};
[[nodiscard]] Known look_up(GenomeTable& table, const SourceFile& file);

class SketchedSource {
 public:
  struct Item {
    const SourceFile* file;
    std::string name;
    Sketch sketch;
  };

  // With `skip_known`, files already in `table` are left out, and a different genome under a known name is an error.
  SketchedSource(Connection& connection, const Call& call, Value table);

  std::optional<Item> next();

 private:
  void require_unchanged(const Item& item);

  Connection& connection_;
  std::shared_ptr<Runtime> runtime_;
  std::optional<OpenGenomes> known_;
  std::vector<SourceFile> files_;
  std::vector<bool> perhaps_known_;
  size_t next_ = 0;
  std::optional<FileSketches> sketches_;
};

}  // namespace kindb::sql
