#pragma once

#include <string>
#include <string_view>

namespace kindb::shell {

// Gathers lines until they make whole statements or a dot command.
class Pending {
 public:
  // SQLite's own limit.
  static constexpr size_t kLongestStatement = 1'000'000'000;

  [[nodiscard]] bool empty() const { return text_.empty(); }
  [[nodiscard]] const std::string& text() const { return text_; }
  std::string take();

  // Returns whether there is now something to run.
  bool add(std::string_view line);

 private:
  void follow_quotes(std::string_view line);

  std::string text_;
  std::string_view closer_;  // of the quote or comment that is open
  bool after_semicolon_ = false;
  bool in_trigger_ = false;
  bool trigger_may_end_ = false;
};

}  // namespace kindb::shell
