#include "sql/filters/classify.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "engine/filter/classifier.h"
#include "sql/connection/listing.h"
#include "sql/filters/read_cursor.h"

namespace kindb::sql {
namespace {

std::vector<std::string> class_names(const ScreenJob& job) {
  std::vector<std::string> names{std::string(kNoReference)};
  for (const std::string& name : job.names) {
    if (lower_case(name) == kAmbiguous || lower_case(name) == kNoReference)
      throw InputError(fmt::format("the name {} stands for reads without one reference; rename that filter", name));
    names.push_back(name);
  }
  names.emplace_back(kAmbiguous);
  return names;
}

class ClassifyCursor final : public ReadCursor<ClassifyCursor, ClassifiedBatch> {
 public:
  using ReadCursor::ReadCursor;

  static std::vector<Column> columns() {
    using Self = const ClassifyCursor;
    return columns_around({gives("reference", "TEXT", [](Self& self) { return self.reference(); }),
                           gives("shared_by", "TEXT", [](Self& self) { return self.sharers(); })});
  }

 private:
  void stop() override { batches_.reset(); }

  void begin() override {
    names_ = class_names(*job_);
    classifier_.emplace(*job_->runtime, job_->filters, 0, job_->inputs, job_->options, connection_->poll());
    batches_.emplace(*job_->runtime, job_->inputs, classifier_->plan(),
                     std::bind_front(&Classifier::classify, &*classifier_));
  }

  std::unique_ptr<ClassifiedBatch> exchange(std::unique_ptr<ClassifiedBatch> done) override {
    batches_->reuse(std::move(done));
    return batches_->next(connection_->poll());
  }

  [[nodiscard]] size_t fragment() const { return number_ / batch_->mates(); }

  [[nodiscard]] std::optional<std::string_view> reference() const {
    const uint32_t own_class = batch_->classes[fragment()];
    if (own_class == 0) return std::nullopt;
    return names_[own_class];
  }

  [[nodiscard]] std::optional<std::string> sharers() const {
    if (batch_->classes[fragment()] + 1 != names_.size()) return std::nullopt;
    std::string list;
    for (const Claim& claim : std::ranges::equal_range(batch_->claims, fragment(), {}, &Claim::fragment))
      list.append(list.empty() ? "" : ",").append(job_->names[claim.reference]);
    return list;
  }

  std::vector<std::string> names_;
  std::optional<Classifier> classifier_;
  std::optional<ReadPipeline<ClassifiedBatch>> batches_;
};

// An earlier run's files are replaced, but those of a reference that this run lacks would stay, and hold reads twice.
void refuse_earlier_outputs(const std::filesystem::path& directory, std::span<const std::string> classes,
                            const OutputGroup& group) {
  std::error_code absent;
  if (!std::filesystem::exists(group.paths[0], absent)) return;
  const auto file = std::filesystem::path(group.paths[0]).lexically_relative(directory / classes[0]);
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator(directory, absent)) {
    if (std::ranges::count(classes, folder.filename().string()) != 0 ||
        !std::filesystem::exists(folder / file, absent) ||
        std::filesystem::equivalent(folder / file, group.inputs[0].path, absent))
      continue;
    throw InputError(fmt::format("{} is from a run with other filters; remove it, or choose another directory",
                                 (folder / file).string()));
  }
}

std::vector<OutputGroup> plan_outputs(const ScreenJob& job, std::span<const std::string> classes, Value directory) {
  if (directory.is_null()) return {{job.inputs, {}}};
  if (directory.text().empty() || directory.text() == "-") throw InputError("reads_to (--into) takes a directory");
  std::vector<std::string> directories;
  for (const std::string& name : classes) {
    if (name.find('/') != std::string::npos || name.empty() || name == "." || name == "..")
      throw InputError(fmt::format("the filter {} cannot be the name of a folder", name));
    directories.push_back(std::filesystem::path(directory.text()) / name);
  }
  std::vector<OutputGroup> groups = plan_directories(job.samples, directories);
  for (const OutputGroup& group : groups) refuse_earlier_outputs(directory.text(), classes, group);
  return groups;
}

Listing report_references(Connection& connection, const Call& call) {
  const ScreenJob job(connection, call);
  const std::vector<std::string> names = class_names(job);
  const std::vector<ClassCounts> counts =
      job.write(connection, /*hosts=*/0, plan_outputs(job, names, call["reads_to"]), /*by_sample=*/true);
  Listing rows;
  for (size_t sample = 0; sample < counts.size(); ++sample) {
    const ClassCounts& own = counts[sample];
    const Tally all = sum_of(own.classes);
    // The reads of no reference come last.
    for (size_t place = 1; place <= names.size(); ++place) {
      const size_t number = place % names.size();
      const Tally unique = own.classes[number], shared = place <= own.shared.size() ? own.shared[place - 1] : Tally();
      std::vector<Cell>& row = rows.emplace_back(std::vector<Cell>{job.samples[sample].name, names[number]});
      for (const uint64_t count : {unique.reads, shared.reads, unique.bases, shared.bases, all.reads, all.bases})
        row.emplace_back(static_cast<int64_t>(count));
    }
  }
  return rows;
}

}  // namespace

void add_classify_functions(Registry& registry) {
  const auto connection = registry.connection;
  registry.relations.push_back({.name = "filter_classify",
                                .example = "SELECT read, reference FROM filter_classify('*', 'examples/reads')",
                                .columns = ClassifyCursor::columns(),
                                .direct_only = true,
                                .make_cursor = ClassifyCursor::maker(connection)});
  registry.relations.push_back(
      {.name = "filter_report",
       .example = "SELECT reference, unique_reads, shared_reads FROM filter_report('*', 'examples/reads')",
       .columns = with_screen_arguments({{"sample", "TEXT"},
                                         {"reference", "TEXT"},
                                         {"unique_reads", "INTEGER"},
                                         {"shared_reads", "INTEGER"},
                                         {"unique_bases", "INTEGER"},
                                         {"shared_bases", "INTEGER"},
                                         {"sample_reads", "INTEGER"},
                                         {"sample_bases", "INTEGER"}},
                                        {"reads_to"}),
       .direct_only = true,
       .make_cursor = listing_cursor([connection](const Call& call) { return report_references(*connection, call); })});
}

}  // namespace kindb::sql
