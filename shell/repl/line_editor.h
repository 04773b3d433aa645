#pragma once

#include <optional>

#include "shell/repl/completion.h"

struct editline;
struct history;

namespace kindb::shell {

// Reads lines from the terminal with libedit: editing keys, completion, and a history that outlasts the process.
class LineEditor {
 public:
  // Is given the line on either side of the cursor. Its result points into `before`, which it may lengthen.
  using Completer = std::function<Completion(std::string& before, std::string_view after)>;

  explicit LineEditor(Completer completer);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // Nothing at the end of input. Throws Cancelled at Ctrl-C.
  std::optional<std::string> read(std::string prompt);
  void remember(const std::string& entry);

  // Where the prompt is drawn: standard output, unless that is redirected.
  [[nodiscard]] std::FILE* screen() const { return screen_; }

 private:
  using History = std::unique_ptr<struct history, void (*)(struct history*)>;

  static LineEditor& owner(editline* editor);
  [[nodiscard]] History load_history() const;
  void bind_keys();
  unsigned char on_tab();
  void list(const std::vector<std::string>& choices) const;

  Completer completer_;
  std::FILE* screen_;
  std::string history_file_;  // empty if none can be kept
  History history_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
  std::string prompt_;
  bool cancelled_ = false;
};

}  // namespace kindb::shell
