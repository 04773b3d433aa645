#include "sql/receptors/repertoire_source.h"

#include <fmt/core.h>

namespace kindb::sql {
namespace {

// Rows are parsed on SQLite's thread, which must notice an interrupt even while a pipe is silent. So the pool reads,
// and inflates, one piece ahead.
class ReadAhead final : public ByteStream {
 public:
  ReadAhead(const std::string& path, Runtime& runtime, const Poll& poll) : runtime_(runtime), poll_(poll) {
    coming_ = runtime.submit([this, path] {
      bytes_ = open_bytes(path, runtime_.read_options(stop_.get_token()));
      return read_piece();
    });
  }
  ~ReadAhead() override {
    stop_.request_stop();
    if (coming_.valid()) coming_.wait();
  }

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size() && (at_ < piece_.size() || coming_.valid())) {
      if (at_ == piece_.size()) {
        poll_();
        piece_ = await(coming_, poll_);
        at_ = 0;
        if (piece_.size() == kPiece) coming_ = runtime_.submit([this] { return read_piece(); });
      }
      const size_t count = piece_.copy(out.data() + filled, out.size() - filled, at_);
      at_ += count, filled += count;
    }
    return filled;
  }

 private:
  static constexpr size_t kPiece = 1 << 20;

  std::string read_piece() {
    std::string piece(kPiece, 0);
    piece.resize(bytes_->read(piece));
    return piece;
  }

  Runtime& runtime_;
  const Poll& poll_;
  std::stop_source stop_;
  std::unique_ptr<ByteStream> bytes_;
  std::future<std::string> coming_;
  std::string piece_;
  size_t at_ = 0;
};

}  // namespace

RepertoireSource::RepertoireSource(Connection& connection, std::span<const OwnedValue> sources, Value name_from)
    : connection_(connection), runtime_(connection.runtime()), name_rule_(name_rule_of(name_from)) {
  std::set<std::string> seen;
  for (const Value& source : sources) {
    for (std::string& path : list_source(std::string(source.text()), connection.poll(), SourceKind::kTables)) {
      if (seen.insert(absolute_path(path)).second) files_.push_back(std::move(path));
    }
  }
}

RepertoireSource::~RepertoireSource() = default;

const Receptor* RepertoireSource::next() {
  const Receptor* row = nullptr;
  while (!reader_ || (row = reader_->next()) == nullptr) {
    for (std::string& warning : reader_ ? reader_->warnings() : std::vector<std::string>())
      connection_.warn(std::move(warning));
    reader_.reset();
    if (next_file_ == files_.size()) return nullptr;
    ++next_file_;
    reader_.emplace(std::make_unique<ReadAhead>(path(), *runtime_, connection_.poll()), path());
    file_name_.clear();
  }
  if (!row->repertoire.empty()) return row;
  if (file_name_.empty()) {
    file_name_ = name_by(name_rule_, path(), name_from_file(path(), SourceKind::kTables));
    const auto [first, is_new] = paths_by_name_.emplace(file_name_, path());
    if (!is_new && first->second != path()) throw InputError(name_clash(file_name_, first->second, path()));
  }
  receptor_ = *row;
  receptor_.repertoire = file_name_;
  return &receptor_;
}

}  // namespace kindb::sql
