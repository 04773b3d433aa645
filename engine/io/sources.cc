#include "engine/io/sources.h"

#include <fmt/format.h>
#include <glob.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <span>
#include <unordered_set>

#include "engine/io/byte_stream.h"

namespace kindb {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::array kSequenceSuffixes{".fa"sv,  ".fna"sv, ".fasta"sv, ".fas"sv,
                                       ".ffn"sv, ".frn"sv, ".fq"sv,    ".fastq"sv};
constexpr std::array kCompressionSuffixes{".gz"sv, ".bgz"sv, ".zst"sv, ".xz"sv, ".bz2"sv};
constexpr size_t kMaxListBytes = size_t{1} << 30;

bool strip_suffix(std::string& name, std::span<const std::string_view> suffixes) {
  const auto match = std::ranges::find_if(suffixes, [&](std::string_view suffix) {
    return name.size() > suffix.size() &&
           strncasecmp(&name[name.size() - suffix.size()], suffix.data(), suffix.size()) == 0;
  });
  if (match != suffixes.end()) name.resize(name.size() - match->size());
  return match != suffixes.end();
}

bool is_sequence_file(std::string name) {
  strip_suffix(name, kCompressionSuffixes);
  return strip_suffix(name, kSequenceSuffixes) && !name.starts_with("._");  // macOS keeps attributes in "._name"
}

std::string_view trim(std::string_view text, std::string_view unwanted) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(unwanted)));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

class Lister {
 public:
  explicit Lister(const Poll& poll) : poll_(poll) {}

  void add_pattern(const std::string& pattern) {
    if (std::error_code ignored; pattern == "-" || fs::exists(fs::symlink_status(pattern, ignored))) {
      return add_path(pattern);
    }
    glob_t matches{};
    const int status = glob(pattern.c_str(), GLOB_NOSORT | GLOB_TILDE, nullptr, &matches);
    std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
    if (status != 0) {
      const bool wildcard = pattern.find_first_of("*?[") != std::string::npos;
      throw InputError(fmt::format("{}: {}", pattern, wildcard ? "matches no file" : "No such file or directory"));
    }
    std::ranges::sort(paths);
    for (const std::string& path : paths) add_path(path);
  }

  void add_list(const std::string& list) {
    const std::string text = read_list(list);
    size_t line = 0;
    for (std::string_view rest = text; !rest.empty();) {
      const size_t length = std::min(rest.size(), rest.find_first_of("\r\n"));
      const std::string_view entry = trim(rest.substr(0, length), " \t\"");
      rest.remove_prefix(length);
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
      ++line;
      try {
        if (!entry.empty()) add_pattern(std::string(entry));
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}:{}: {}", list, line, error.what()));
      }
    }
    if (files_.empty()) throw InputError(fmt::format("{}: lists no file", list));
  }

  std::vector<std::string> take() { return std::move(files_); }

 private:
  static std::string read_list(const std::string& list) {
    const auto bytes = open_bytes(list);
    std::string text;
    std::vector<char> piece(1 << 16);
    while (const size_t count = bytes->read(piece)) {
      if (std::memchr(piece.data(), 0, count) != nullptr) {
        throw InputError(fmt::format("{}: not a list of paths in plain text (UTF-8); is it UTF-16?", list));
      }
      if (text.append(piece.data(), count).size() > kMaxListBytes) {
        throw InputError(fmt::format("{}: a list of paths may hold at most 1 GiB", list));
      }
    }
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    return text;
  }

  void add_path(const std::string& path) {
    if (path == "-" || !fs::is_directory(path)) return add_file(path);
    std::vector<std::string> found;
    std::set<fs::path> visited;
    walk(path, visited, found);
    if (found.empty()) {
      throw InputError(fmt::format("{}: holds no sequence file ({})", path, fmt::join(kSequenceSuffixes, " ")));
    }
    std::ranges::sort(found);
    for (const std::string& file : found) add_file(file);
  }

  // Follows links to directories, in name order so that the same one of two routes to a directory always wins.
  void walk(const fs::path& directory, std::set<fs::path>& visited, std::vector<std::string>& found) {
    if (!visited.insert(fs::canonical(directory)).second) return;
    std::set<fs::path> below;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
      tick();
      if (entry.is_directory()) {
        below.insert(entry.path());
      } else if (is_sequence_file(entry.path().filename())) {
        found.push_back(entry.path());
      }
    }
    for (const fs::path& path : below) walk(path, visited, found);
  }

  void add_file(const std::string& path) {
    tick();
    if (seen_.insert(absolute_path(path)).second) files_.push_back(path);
  }

  void tick() {
    if (++ticks_ % 256 == 0 && poll_) poll_();
  }

  const Poll& poll_;
  size_t ticks_ = 0;
  std::unordered_set<std::string> seen_;
  std::vector<std::string> files_;
};

}  // namespace

std::vector<std::string> list_source(const std::string& source, const Poll& poll) {
  if (source.empty() || source.find('\0') != std::string::npos) throw InputError("the source is not a path");
  Lister lister(poll);
  try {
    if (source.starts_with('@') && !fs::exists(source)) {
      lister.add_list(source.substr(1));
    } else {
      lister.add_pattern(source);
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(
        fmt::format("{}: {}", error.path1().empty() ? source : error.path1().string(), error.code().message()));
  }
  return lister.take();
}

std::string name_from_file(const std::string& path) {
  if (path == "-") return "stdin";
  std::string name = fs::path(path).filename();
  strip_suffix(name, kCompressionSuffixes);
  strip_suffix(name, kSequenceSuffixes);
  return name;
}

std::string absolute_path(const std::string& path) {
  if (path == "-") return path;
  // Dropping "a/.." is wrong when a is a link, so such a path has its directory resolved.
  const fs::path full = fs::absolute(path);
  const bool climbs = std::find(full.begin(), full.end(), "..") != full.end();
  return climbs ? fs::weakly_canonical(full.parent_path()) / full.filename() : full.lexically_normal();
}

}  // namespace kindb
