#include "tests/support/receptors.h"

#include <array>

namespace kindb::test {
namespace {

// More than `limit` may be any larger number.
int plain_distance(std::string_view a, std::string_view b, bool indels, int limit) {
  while (!a.empty() && !b.empty() && a[0] == b[0]) a.remove_prefix(1), b.remove_prefix(1);
  if (a.empty() || b.empty()) return indels || a == b ? static_cast<int>(a.size() + b.size()) : limit + 1;
  if (limit == 0) return 1;
  const int substituting = plain_distance(a.substr(1), b.substr(1), indels, limit - 1);
  return 1 + (!indels ? substituting
                      : std::min({substituting, plain_distance(a.substr(1), b, true, limit - 1),
                                  plain_distance(a, b.substr(1), true, limit - 1)}));
}

}  // namespace

std::vector<OwnedReceptor> awkward_receptors(size_t count, size_t longest, Random& random) {
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return std::string(choices.begin()[random() % choices.size()]);
  };
  std::vector<OwnedReceptor> rows;
  while (rows.size() < count) {
    const std::string letters = pick({"A", "AC", "ACG", "ACDEFGHIKLMNPQRSTVWYZ"});
    const auto letter = [&] { return letters[random() % letters.size()]; };
    const std::array<size_t, 5> lengths{1 + random() % 4, 8 + random() % 10, 8 + random() % 10, 20 + random() % 12,
                                        longest - random() % 3};
    std::string parent(std::min(lengths[random() % lengths.size()], longest), 0);
    for (char& place : parent) place = letter();
    for (size_t member = random() % 20; member-- > 0 && rows.size() < count;) {
      std::string cdr3 = parent;
      for (size_t edits = random() % 4; edits-- > 0;) {
        const size_t at = std::array<size_t, 4>{0, cdr3.size() - 1, random() % cdr3.size(),
                                                random() % cdr3.size()}[random() % 4],
                     kind = random() % 3;
        if (kind == 0) cdr3[at] = random() % 2 == 0 ? letter() : 'W';
        if (kind == 1 && cdr3.size() > 1) cdr3.erase(at, 1);
        if (kind == 2 && cdr3.size() < longest) cdr3.insert(at + random() % 2, 1, letter());
      }
      rows.push_back({pick({"x", "y", "z"}), cdr3, pick({"TRBV2*01", "TRBV2*02", "TRBV2", "TRBV9", ""}),
                      pick({"TRBJ1-2", "TRBJ1-2*01", "TRBJ2-7", "unresolved"}), pick({"TRB", "TRB", "TRA", ""}),
                      static_cast<int64_t>(1 + random() % 9)});
    }
  }
  return rows;
}

std::string plain_gene(const std::string& call) { return call == "unresolved" ? "" : call.substr(0, call.find('*')); }

std::optional<int> plain_nearness(const OwnedReceptor& a, const OwnedReceptor& b, const Nearness& nearness) {
  const auto same = [&](const std::string& x, const std::string& y) {
    return plain_gene(x) == plain_gene(y) && (nearness.unresolved_match || !plain_gene(x).empty());
  };
  if (std::abs(std::ssize(a.cdr3) - std::ssize(b.cdr3)) > nearness.max_distance) return std::nullopt;
  const int distance = plain_distance(a.cdr3, b.cdr3, nearness.metric == Metric::kLevenshtein, nearness.max_distance);
  const bool near = distance <= nearness.max_distance && (a.locus == b.locus || a.locus.empty() || b.locus.empty()) &&
                    (nearness.genes == Genes::kIgnore || same(a.v, b.v)) &&
                    (nearness.genes != Genes::kVj || same(a.j, b.j));
  return near ? std::optional(distance) : std::nullopt;
}

}  // namespace kindb::test
