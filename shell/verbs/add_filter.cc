// kindb add host.kindb --filter host chm13.fa.gz
#include <fmt/format.h>

#include <array>

#include "shell/verbs/add.h"

namespace kindb::shell {
namespace {

class FilterAdder final : public Adder {
 public:
  using Adder::Adder;

 private:
  static constexpr std::array kOptions{"k", "s", "m", "hashes", "fpr", "capacity", "alphabet"};

  std::string open_table() override {
    create_table("kmer_filter", table_options(kOptions));
    for (const char* name : kOptions) {
      const sql::OwnedValue has = session_.db().value(
          "SELECT value FROM " + sql::quote_name(name_ + "_config") +
              " WHERE name = ?1 AND value != lower(?2) AND (name = 'alphabet' OR value + 0 != ?2 + 0)",
          name, given_.text(name));
      if (given_.has(name) && !has.is_null())
        throw InputError(fmt::format("filter {} has {}={}, not {}; leave that option out, or start another filter",
                                     name_, name, has.text(), given_.text(name)));
    }
    return table_;
  }

  // A commit rewrites the filter, so files go in together, as many as memory allows.
  Added add(std::span<const Sample> files) override {
    const size_t most_letters = session_.registry().connection->settings().memory / 3;
    Added added;
    for (size_t letters = 0; added.files < files.size() && letters <= most_letters; ++added.files) {
      const Sample& file = files[added.files];
      session_.query(fmt::format("INSERT INTO {}(path, file_stamp) VALUES ({}, {})", table_, sql::quote_text(file.path),
                                 sql::quote_text(file.stamp.value_or(""))));
      letters += session_.db().value("SELECT letters FROM " + table_ + " WHERE id = last_insert_rowid()").integer();
    }
    return added;
  }

  std::string summary(Added added) override {
    sql::Statement row = session_.db().prepare("SELECT kmers, bytes, estimated_fpr FROM filter_info(?)");
    row.with(name_).step();
    return fmt::format("added {} to {}: about {} k-mers in {:.1f} MB, with {} false positives in a million",
                       counted(added.files, "file"), name_, row[0].integer(), row[1].real() / 1e6,
                       static_cast<int64_t>(1e6 * row[2].real()));
  }
};

}  // namespace

void add_to_filter(Session& session, const Given& given) {
  const std::string table = given.text("filter");
  std::string alphabet = sql::lower_case(given.text("alphabet"));
  if (has_table(session, table)) alphabet = session.db().value("SELECT alphabet FROM filter_info(?)", table).text();
  FilterAdder(session, given, table).run(alphabet == "protein" ? SourceKind::kProtein : SourceKind::kDna);
}

}  // namespace kindb::shell
