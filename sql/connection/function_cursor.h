#pragma once

#include "sql/connection/registry.h"

namespace kindb::sql {

// The base of a table function's cursor, `Self`. It declares each of its columns once, with what it holds:
//
//   static std::vector<Column> columns() { return {gives("hits", "INTEGER", [](Self& self) { return self.hits_; })}; }
template <class Self>
class FunctionCursor : public Cursor {
 public:
  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): the class is abstract
  explicit FunctionCursor(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  // For Relation::make_cursor. The arguments are those of Self's constructor.
  static auto maker(const auto&... arguments) {
    return [=] { return std::make_unique<Self>(arguments...); };
  }

  // `Get` is a lambda without captures, from the cursor to anything that Result::set takes.
  template <class Get>
  static Column gives(std::string_view name, std::string_view type, Get /*get*/, Column::Role role = Column::kPlain) {
    return {name, type, role, [](Cursor& cursor, Result result) { result.set(Get()(static_cast<Self&>(cursor))); }};
  }

 protected:
  // A join starts a cursor again for each outer row. This calls load() only if the arguments have changed, or if what
  // it loaded is `stale`, and returns whether it did.
  bool load_if_new(const Call& call, const auto& load) { return load_if_new(call, /*stale=*/false, load); }
  bool load_if_new(const Call& call, bool stale, const auto& load) {
    std::string arguments = call.fingerprint();
    if (arguments == loaded_arguments_ && !stale) return false;
    loaded_arguments_.reset();
    load();
    loaded_arguments_ = std::move(arguments);
    return true;
  }

  std::shared_ptr<Connection> connection_;

 private:
  std::optional<std::string> loaded_arguments_;
};

}  // namespace kindb::sql
