// INSERT and UPDATE on a receptors table.
#include <fmt/format.h>

#include "sql/catalogue/row_change.h"
#include "sql/receptors/load.h"
#include "sql/receptors/segments.h"
#include "sql/receptors/table.h"

namespace kindb::sql {

void ReceptorTable::require_short_names(const Receptor& receptor) const {
  if (std::max({receptor.repertoire.size(), receptor.v.size(), receptor.j.size(), receptor.locus.size()}) >
      kLongestReceptorName)
    throw SqlError(SqlError::kConstraint,
                   fmt::format("{}.repertoire, v, j and locus take at most {} bytes", name(), kLongestReceptorName));
}

int64_t ReceptorTable::apply(RowChange& change) {
  if (void* bulk = change[kHandleColumn.name].pointer(ReceptorLoad::kPointerTag))
    return load(*static_cast<ReceptorLoad*>(bulk));
  const std::optional<int64_t> count = change["count"].is_null() ? 1 : change["count"].as_whole_number();
  if (!count || *count < 0 || *count > 1'000'000'000'000'000)
    change.refuse("count", "must be a whole number from 0 to 10^15");
  if (change["cdr3"].is_null()) change.refuse("cdr3", "may not be NULL");
  std::string cdr3;
  try {
    fold_cdr3(change["cdr3"].text(), cdr3);
  } catch (const InputError& error) {
    change.refuse("cdr3:", error.what());
  }
  const Value repertoire = change["repertoire"];
  const std::string_view locus = stored_locus(change["locus"].text());
  const Receptor receptor{repertoire.text(), cdr3, change["v"].text(), change["j"].text(), locus, *count};
  require_short_names(receptor);
  std::vector<std::byte> record;
  encode_receptor(receptor, record);
  return change.store(record, repertoire, cdr3, change["v"], change["j"], *count,
                      locus.empty() ? std::nullopt : std::optional(locus), change["cell"], change["extra"]);
}

}  // namespace kindb::sql
