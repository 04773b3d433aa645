#include "shell/repl/line_editor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <histedit.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "engine/core/utf8.h"
#include "shell/session/text.h"

namespace kindb::shell {
namespace {

// Statements may hold names of patients or samples, so only their owner may read them.
std::string private_history_file() {
  const char *state = std::getenv("XDG_STATE_HOME"), *home = std::getenv("HOME");
  const bool has_state = state != nullptr && *state == '/';
  if (!has_state && (home == nullptr || *home != '/')) return "";
  const std::string directory = has_state ? std::string(state) + "/kindb" : std::string(home) + "/.local/state/kindb";
  std::error_code ignored;
  std::filesystem::create_directories(directory, ignored);
  const std::string path = directory + "/history";
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return "";
  struct stat status{};
  const bool usable = fstat(file, &status) == 0 && S_ISREG(status.st_mode) && fchmod(file, 0600) == 0;
  close(file);
  return usable ? path : "";
}

std::string shared_start(const std::vector<std::string>& sorted) {
  const std::string& first = sorted.front();
  const std::string_view bytes(first.begin(), std::ranges::mismatch(first, sorted.back()).in1);
  return first.substr(0, valid_utf8_bytes(bytes));
}

}  // namespace

LineEditor::LineEditor(Completer completer)
    : completer_(std::move(completer)),
      screen_(isatty(STDOUT_FILENO) != 0 ? stdout : stderr),
      history_file_(private_history_file()),
      history_(load_history()),
      editor_(el_init("kindb", stdin, screen_, stderr), el_end) {
  if (!editor_) throw std::bad_alloc();
  el_set(editor_.get(), EL_CLIENTDATA, this);
  el_set(editor_.get(), EL_EDITOR, "emacs");
  el_set(editor_.get(), EL_SIGNAL, 1);
  el_set(editor_.get(), EL_HIST, history, history_.get());
  el_set(editor_.get(), EL_PROMPT, +[](EditLine* editor) { return owner(editor).prompt_.data(); });
  bind_keys();
}

LineEditor::~LineEditor() = default;

LineEditor& LineEditor::owner(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

// The user's ~/.editrc may change the editing keys. Tab and Ctrl-C come after it, since `bind -v` there resets all.
void LineEditor::bind_keys() {
  const auto bind = [&](const char* key, const char* action) { el_set(editor_.get(), EL_BIND, key, action, nullptr); };
  bind("^R", "em-inc-search-prev");
  bind("^W", "ed-delete-prev-word");
  bind("\\e[3~", "ed-delete-next-char");
  bind("\\e[1;5C", "em-next-word");
  bind("\\e[1;5D", "ed-prev-word");
  el_source(editor_.get(), nullptr);

  const auto tab = +[](EditLine* editor, wint_t /*key*/) -> unsigned char {
    try {
      return owner(editor).on_tab();
    } catch (const std::exception&) {
      return CC_ERROR;
    }
  };
  const auto cancel = +[](EditLine* editor, wint_t /*key*/) -> unsigned char {
    owner(editor).cancelled_ = true;
    return CC_EOF;
  };
  el_wset(editor_.get(), EL_ADDFN, L"kindb-complete", L"Complete a word", tab);
  el_wset(editor_.get(), EL_ADDFN, L"kindb-cancel", L"Abandon the statement", cancel);
  bind("^I", "kindb-complete");
  bind("^C", "kindb-cancel");
  // While a line is edited Ctrl-C is a key like any other. As a signal it would be missed just before a read.
  el_set(editor_.get(), EL_SETTY, "-d", "-intr", "intr=", nullptr);
}

std::optional<std::string> LineEditor::read(std::string prompt) {
  prompt_ = std::move(prompt);
  el_set(editor_.get(), EL_PREP_TERM, 1);  // before the prompt invites typing
  int length = 0;
  const char* line = el_gets(editor_.get(), &length);
  if (std::exchange(cancelled_, false) || (line == nullptr && Session::take_interrupt())) {
    fmt::print(screen_, "^C\n");
    throw Cancelled();
  }
  if (line == nullptr) {
    fmt::print(screen_, "\n");
    return std::nullopt;
  }
  std::string text = line;
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

LineEditor::History LineEditor::load_history() const {
  constexpr int kMostEntries = 2000;
  History entries(history_init(), history_end);
  if (!entries) throw std::bad_alloc();
  HistEvent event{};
  history(entries.get(), &event, H_SETSIZE, kMostEntries);
  history(entries.get(), &event, H_SETUNIQUE, 1);
  if (!history_file_.empty()) history(entries.get(), &event, H_LOAD, history_file_.c_str());
  return entries;
}

// The file is read afresh, so that what other shells have added to it is kept.
void LineEditor::remember(const std::string& entry) {
  HistEvent event{};
  history(history_.get(), &event, H_ENTER, entry.c_str());
  if (history_file_.empty()) return;
  const History saved = load_history();
  history(saved.get(), &event, H_ENTER, entry.c_str());
  history(saved.get(), &event, H_SAVE, history_file_.c_str());
}

unsigned char LineEditor::on_tab() {
  const LineInfo* line = el_line(editor_.get());
  std::string before(line->buffer, line->cursor);
  const bool after_blank = before.empty() || before.ends_with(' ');
  const auto [typed, choices] = completer_(before, {line->cursor, line->lastchar});
  if (choices.empty() && !after_blank) return CC_ERROR;
  const std::string sure = choices.empty() ? "  " : shared_start(choices);  // pasted SQL is often indented with tabs
  if (choices.size() > 1 && sure.size() <= typed.size()) {
    list(choices);
    return CC_REDISPLAY;
  }
  el_deletestr(editor_.get(), static_cast<int>(count_letters(typed)));
  el_insertstr(editor_.get(), sure.c_str());
  return CC_REFRESH;
}

void LineEditor::list(const std::vector<std::string>& choices) const {
  constexpr size_t kMostListed = 100;
  std::vector<std::string> shown;
  size_t width = 0;
  for (const std::string& choice : std::span(choices).first(std::min(choices.size(), kMostListed))) {
    shown.push_back(choice.substr(choice.rfind('/', choice.size() - 2) + 1));  // a path without its directory
    width = std::max(width, display_width(shown.back()) + 2);
  }
  int screen_width = 80;
  el_get(editor_.get(), EL_GETTC, "co", &screen_width);
  const size_t across = std::max<size_t>(screen_width / std::max<size_t>(width, 1), 1);
  for (size_t at = 0; at < shown.size(); ++at)
    fmt::print(screen_, "{}{:{}}", at % across == 0 ? "\n" : "", shown[at], width);
  if (shown.size() < choices.size()) fmt::print(screen_, "\nand {} more", choices.size() - shown.size());
  fmt::print(screen_, "\n");
}

}  // namespace kindb::shell
