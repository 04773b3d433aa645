// `kindb add`: one resumable loop, and what it needs from each kind of collection.
#pragma once

#include "shell/verbs/verb.h"
#include "sql/sources/file_list.h"
#include "sql/sources/stored_files.h"

namespace kindb::shell {

// The files that the parameter `sources` names, with the options that say how they are read.
[[nodiscard]] sql::SourceRequest source_request(Session& session, const Given& given, std::string_view sources,
                                                SourceKind kind);

// Runs `add`. With --keep-going, a fault in the input is returned instead of thrown.
[[nodiscard]] std::optional<std::string> fault_to_skip(const Given& given, const std::function<void()>& add);

// Lists the sources, leaves out the files that the table knows, and commits the rest in batches, so that a job that
// was stopped loses little and a second run resumes it. It borrows the session and the arguments.
class Adder {
 public:
  Adder(Session& session, const Given& given, std::string table)
      : session_(session), given_(given), name_(std::move(table)), table_(sql::quote_name(name_)) {}
  virtual ~Adder() = default;

  // Throws at the first bad file. With --keep-going it reports each as skipped instead.
  void run(SourceKind kind);

 protected:
  struct Added {
    size_t files = 0;
    size_t rows = 0;
    size_t known_files = 0;  // among the files, those that were only touched or moved
  };

  // Creates the table, or checks that it has the options that were given. Returns the quoted name of the table that
  // has its files' paths and stamps.
  virtual std::string open_table() = 0;
  // The most of these files that one transaction should take.
  [[nodiscard]] virtual size_t batch_size(std::span<const Sample> files) { return files.size(); }
  // Adds the first of these files and as many more as it likes, within a transaction that a failure rolls back.
  virtual Added add(std::span<const Sample> files) = 0;
  [[nodiscard]] virtual std::string summary(Added added) = 0;
  // After the last batch, even if bad files were left out.
  virtual void finish() {}

  // Whether the rows that came from `stored_path` are what `file` would give. Only recognise() asks.
  [[nodiscard]] virtual bool has_content_of(const Sample& /*file*/, const std::string& /*stored_path*/) {
    return false;
  }

  // The condition on the entries of a stored file, in the table that has the files' paths and stamps.
  [[nodiscard]] virtual std::string entry_is_of(const std::string& path) const {
    return "path = " + sql::quote_text(path);
  }

  // The file's state once it has been read, if need be. One that was only touched or moved is known, and gets its new
  // path and stamp in the table. Throws InputError for a changed one, unless --replace was given.
  sql::FileState recognise(const Sample& file, const sql::StoredFiles& stored);
  void record_move(const std::string& stored_path, const Sample& file);
  void require_replace(const Sample& file) const;

  // "name='value'" for each of these options that was given.
  [[nodiscard]] std::vector<std::string> table_options(std::span<const char* const> names) const;
  // Creates the table unless it exists. Throws InputError if it does, and is of another kind.
  void create_table(std::string_view kind, const std::vector<std::string>& options);

  Session& session_;
  const Given& given_;
  std::string name_;
  std::string table_;  // the name, quoted
  SourceKind kind_ = SourceKind::kGenomes;
  std::vector<Sample> files_;  // all that were listed
  std::optional<sql::StoredFiles> stored_;

 private:
  void add_or_report(std::span<const Sample> files);

  std::string files_table_;
  std::shared_ptr<void> transaction_;
  Added added_;
};

void add_to_genomes(Session& session, const Given& given);
void add_to_filter(Session& session, const Given& given);
void add_to_receptors(Session& session, const Given& given);

}  // namespace kindb::shell
