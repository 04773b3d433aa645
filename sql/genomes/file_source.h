// The files of a source, sketched and checked against a table: what sketch_files and genome_search share.
#pragma once

#include <unordered_map>

#include "engine/align/genome_files.h"
#include "engine/sketch/mpi_job.h"
#include "sql/genomes/table.h"
#include "sql/sources/file_list.h"

namespace kindb::sql {

// Tells the min_count that was chosen, if one was.
void warn_of_coverage(Connection& connection, std::string_view name, const Sketched& sketched);

// "a48" or "cuddl" for a file of sketches. Opening every file would slow a large listing, so a sequence suffix is
// believed unless the file is `alone`.
[[nodiscard]] std::optional<std::string_view> sketch_format_of(const Sample& file, bool alone);

class SketchedSource {
 public:
  struct Item {
    const Sample* file;
    std::string name;
    Sketched sketched;
  };

  // With `skip_known`, genomes already in `table` are left out, and a different one under a known name is an error,
  // unless it is a new version of that file and `changed` is set. With `update_moved`, a file that was only moved or
  // touched gets its new path and stamp in the table. With `keep_going`, a bad file is reported through
  // Connection::skip. The call's pointer, if any, is to a std::vector<Sample> that stands for its source.
  SketchedSource(Connection& connection, const Call& call, Value table);

  std::optional<Item> next();
  // The one that was given, or else chosen.
  [[nodiscard]] int min_count_of(const Item& item) const {
    return item.sketched.min_count.value_or(std::max(request_.min_count, 1));
  }

 private:
  std::optional<Item> next_unchecked();
  std::string name_of_record(std::string name, const Sample& file, const Sketch& sketch);
  bool is_stored(const Item& item);
  bool differs_from_stored_sequence(const Item& item, int64_t id);
  [[nodiscard]] std::string stored_path(int64_t id) const;
  void store_rows_if_due();

  Connection& connection_;
  std::shared_ptr<Runtime> runtime_;
  SourceRequest request_;
  bool gives_changed_;
  bool updates_moved_;
  std::optional<OpenGenomes> known_;
  std::vector<Sample> files_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::optional<size_t> last_given_;
  const Sample* last_file_ = nullptr;
  std::unordered_map<size_t, int> times_in_file_;  // by a hash of a record's name, which takes less room
  bool warned_of_names_ = false;
  std::vector<std::string> protein_files_;
  std::optional<align::GenomeFiles> sequences_;
  std::optional<DistributedSketches> sketches_;
};

}  // namespace kindb::sql
