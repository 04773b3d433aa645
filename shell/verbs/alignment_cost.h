// How long aligning a table's pairs would take.
#pragma once

#include <string>

#include "shell/session/session.h"

namespace kindb::shell {

struct AlignmentCost {
  double pairs = 0;
  double core_seconds = 0;
};

// Estimates, from a sample, the cost of the rows of genome_pairs(table) that meet `conditions`, which begin with AND.
// Returns no cost, without searching, if even all pairs would take less than `negligible` core seconds.
[[nodiscard]] AlignmentCost estimate_alignment(Session& session, const std::string& table,
                                               const std::string& conditions, double negligible);

// Says what aligning those rows will cost, if it is long enough to wonder.
void announce_alignment(Session& session, const std::string& table, const std::string& conditions);

}  // namespace kindb::shell
