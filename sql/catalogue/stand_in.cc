#include "sql/catalogue/stand_in.h"

#include "sql/catalogue/catalogue.h"
#include "sql/connection/listing.h"

namespace kindb::sql {
namespace {

class StandIn final : public Table {
 public:
  static constexpr std::string_view kName = "kindb_stand_in";

  explicit StandIn(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  [[nodiscard]] Relation relation() override {
    return {.name = kName,
            .example = "",
            .columns = {{"reserved_by_kindb", "INTEGER"}},
            .direct_only = true,
            .make_cursor = listing_cursor([](const Call&) { return Listing(); })};
  }
  int64_t write(std::optional<int64_t> /*old_id*/, std::span<const Value> /*columns*/,
                OnConflict /*on_conflict*/) override {
    throw InputError(std::string(kName) + " takes no rows");
  }

  void sync() override {
    for (const auto& [schema, catalogue] : connection_->catalogues) catalogue->drafts().store_all();
  }
  void end_transaction() noexcept override {
    for (const auto& [schema, catalogue] : connection_->catalogues) catalogue->end_transaction();
  }

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace

void register_stand_in(const std::shared_ptr<Connection>& connection) {
  register_lone_table(connection->db(), StandIn::kName, [connection](const std::string&, const std::string&) {
    return std::make_shared<StandIn>(connection);
  });
}

// A user's table of the same name would hide the stand-in. It lacks the column, so this fails and no commit is missed.
void engage_stand_in(Database db) {
  db.execute("DELETE FROM main." + std::string(StandIn::kName) + " WHERE reserved_by_kindb");
}

}  // namespace kindb::sql
