#include "sql/connection/listing.h"

#include "sql/connection/function_cursor.h"

namespace kindb::sql {
namespace {

class ListingCursor final : public FunctionCursor<ListingCursor> {
 public:
  explicit ListingCursor(std::function<Listing(const Call&)> list) : FunctionCursor(nullptr), list_(std::move(list)) {}

  void start(const Call& call) override {
    load_if_new(call, [&] { rows_ = list_(call); });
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
  Listing rows_;
  size_t read_ = 0;
};

}  // namespace

std::function<std::unique_ptr<Cursor>()> listing_cursor(const std::function<Listing(const Call&)>& list) {
  return ListingCursor::maker(list);
}

}  // namespace kindb::sql
