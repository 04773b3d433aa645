#include "sql/connection/listing.h"

namespace kindb::sql {
namespace {

class ListingCursor final : public Cursor {
 public:
  explicit ListingCursor(std::function<Listing(const Call&)> list) : list_(std::move(list)) {}

  void start(const Call& call) override {
    if (std::string arguments = call.fingerprint(); arguments != arguments_) {
      rows_ = list_(call);
      arguments_ = std::move(arguments);
    }
    read_ = 0;
  }

  bool next() override { return read_++ < rows_.size(); }

  void column(int column, Result result) override {
    if (std::cmp_greater_equal(column, rows_[read_ - 1].size())) return;
    const auto set = [&]<class T>(const T& cell) {
      if constexpr (!std::is_same_v<T, std::monostate>) result.set(cell);
    };
    std::visit(set, rows_[read_ - 1][column]);
  }

 private:
  std::function<Listing(const Call&)> list_;
  std::optional<std::string> arguments_;
  Listing rows_;
  size_t read_ = 0;
};

}  // namespace

std::function<std::unique_ptr<Cursor>()> listing_cursor(std::function<Listing(const Call&)> list) {
  return [list = std::move(list)] { return std::make_unique<ListingCursor>(list); };
}

std::shared_ptr<Catalogue> catalogue_of(Connection& connection, Value schema) {
  return connection.catalogue(schema.is_null() ? "main" : std::string(schema.text()));
}

}  // namespace kindb::sql
