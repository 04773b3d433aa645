#pragma once

#include "engine/search/search.h"

namespace kindb {

class Spread;

// A Search whose queries are spread over the settings' team, if there is one and they make several pieces.
class SpreadSearch {
 public:
  SpreadSearch(Runtime& runtime, SearchRequest request);
  ~SpreadSearch();

  Tile* next(const Poll& poll = {});
  [[nodiscard]] const SearchStats& stats() const { return alone_ ? alone_->stats() : stats_; }

 private:
  std::optional<Search> alone_;
  std::unique_ptr<Spread> spread_;
  Tile current_;
  std::vector<std::byte> cells_;
  SearchStats stats_;
};

}  // namespace kindb
