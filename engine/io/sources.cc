#include "engine/io/sources.h"

#include <fmt/format.h>
#include <glob.h>
#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <span>
#include <unordered_set>

#include "engine/io/file_guard.h"
#include "engine/io/file_version.h"
#include "engine/io/line_reader.h"

namespace kindb {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::array kSequenceSuffixes{".fa"sv,  ".fna"sv, ".fasta"sv, ".fas"sv,
                                       ".ffn"sv, ".frn"sv, ".fq"sv,    ".fastq"sv};
constexpr std::array kProteinSuffixes{".faa"sv, ".pep"sv, ".fa"sv, ".fasta"sv, ".fas"sv};
constexpr std::array kTableSuffixes{".tsv"sv, ".csv"sv, ".txt"sv, ".tab"sv, ".airr"sv};
constexpr std::array kCompressionSuffixes{".gz"sv, ".bgz"sv, ".zst"sv, ".xz"sv, ".bz2"sv};

bool strip_suffix(std::string& name, std::span<const std::string_view> suffixes) {
  const auto match = std::ranges::find_if(suffixes, [&](std::string_view suffix) {
    return name.size() > suffix.size() &&
           strncasecmp(&name[name.size() - suffix.size()], suffix.data(), suffix.size()) == 0;
  });
  if (match != suffixes.end()) name.resize(name.size() - match->size());
  return match != suffixes.end();
}

std::span<const std::string_view> suffixes_of(SourceKind kind) {
  if (kind == SourceKind::kGenomes || kind == SourceKind::kDna) return kSequenceSuffixes;
  return kind == SourceKind::kProtein ? kProteinSuffixes : kTableSuffixes;
}

bool is_of_kind(std::string path, SourceKind kind) {
  strip_suffix(path, kCompressionSuffixes);
  return strip_suffix(path, suffixes_of(kind));
}

// Most paths need no tidying, which is slow for a hundred thousand of them.
bool is_tidy(const std::string& path) {
  return path.starts_with('/') && path.find("/.") == std::string::npos && path.find("//") == std::string::npos;
}

class Lister {
 public:
  Lister(const Poll& poll, SourceKind kind) : poll_(poll), kind_(kind) {}

  void add_source(const std::string& source) try {
    if (source.empty() || source.find('\0') != std::string::npos) throw InputError("the source is not a path");
    source.starts_with('@') && !fs::exists(source) ? add_list(source.substr(1)) : add_pattern(source);
  } catch (const fs::filesystem_error& error) {
    throw InputError(
        fmt::format("{}: {}", error.path1().empty() ? source : error.path1().string(), error.code().message()));
  }

  std::vector<Sample> files;

 private:
  void add_pattern(const std::string& pattern) {
    if (struct stat status{}; pattern == "-" || lstat(pattern.c_str(), &status) == 0) {
      return pattern == "-" || S_ISREG(status.st_mode) ? add_file(pattern) : add_path(pattern);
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
    for (LineReader lines(open_bytes(list), list); auto entry = lines.next();) {
      if (entry->size() > 2 && entry->starts_with('"') && entry->ends_with('"'))
        entry = entry->substr(1, entry->size() - 2);
      try {
        add_pattern(std::string(*entry));
      } catch (const InputError& error) {
        lines.fail(error.what());
      }
    }
    if (files.empty()) throw InputError(fmt::format("{}: lists no file", list));
  }

  void add_path(const std::string& path) {
    if (!fs::is_directory(path)) return add_file(path);
    std::vector<std::string> found;
    std::set<fs::path> visited;
    walk(path, visited, found);
    if (found.empty()) {
      throw InputError(fmt::format("{}: holds no {} file ({})", path,
                                   kind_ == SourceKind::kTables ? "table" : "sequence",
                                   fmt::join(suffixes_of(kind_), " ")));
    }
    std::ranges::sort(found);
    for (const std::string& file : found) add_file(file, /*in_directory=*/true);
  }

  // Follows links to directories, in name order so that the same one of two routes to a directory always wins.
  void walk(const fs::path& directory, std::set<fs::path>& visited, std::vector<std::string>& found) {
    if (!visited.insert(fs::canonical(directory)).second) return;
    std::set<fs::path> below;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
      tick();
      if (entry.is_directory()) {
        below.insert(entry.path());
      } else if (!entry.is_regular_file() && entry.exists()) {
        continue;  // nobody may ever write to a pipe that merely lies here
      } else if (const std::string name = entry.path().filename();
                 is_of_kind(name, kind_) && !name.starts_with("._")) {  // macOS keeps attributes there
        found.push_back(entry.path());
      }
    }
    for (const fs::path& path : below) walk(path, visited, found);
  }

  void add_file(const std::string& path, bool in_directory = false) {
    tick();
    note_input(path);
    Sample file{.paths = {path},
                .name = name_from_file(path, kind_),
                .path = absolute_path(path),
                .in_directory = in_directory};
    if (const auto version = version_of(path)) {
      file.bytes = version->bytes;
      file.stamp = fmt::format("{}:{}.{:09}", version->bytes, version->seconds, version->nanoseconds);
    }
    if (seen_.insert(file.path).second) files.push_back(std::move(file));
  }

  void tick() {
    if (++ticks_ % 256 == 0 && poll_) poll_();
  }

  const Poll& poll_;
  SourceKind kind_;
  size_t ticks_ = 0;
  std::unordered_set<std::string> seen_;
};

}  // namespace

std::vector<Sample> list_sources(std::span<const std::string> sources, SourceKind kind, const Poll& poll,
                                 const std::function<void(std::string_view)>& skip) {
  Lister lister(poll, kind);
  for (const std::string& source : sources) {
    try {
      lister.add_source(source);
    } catch (const InputError& error) {
      if (!skip) throw;
      skip(error.what());
    }
  }
  return std::move(lister.files);
}

std::vector<std::string> list_source(const std::string& source, const Poll& poll, SourceKind kind) {
  std::vector<std::string> paths;
  for (const Sample& file : list_sources({&source, 1}, kind, poll)) paths.push_back(file.paths[0]);
  return paths;
}

std::string name_from_file(const std::string& path, SourceKind kind) {
  if (path == "-") return "stdin";
  std::string name = path.substr(path.rfind('/') + 1);
  strip_suffix(name, kCompressionSuffixes);
  strip_suffix(name, suffixes_of(kind));
  return name;
}

bool is_sequence_file(std::string path) { return is_of_kind(std::move(path), SourceKind::kDna); }

bool is_reads_file(std::string path) {
  strip_suffix(path, kCompressionSuffixes);
  return strip_suffix(path, std::span(kSequenceSuffixes).last(2));
}

std::string absolute_path(const std::string& path) {
  if (path == "-" || is_tidy(path)) return path;
  if (std::string joined = fs::current_path().string() + '/' + path; !path.starts_with('/') && is_tidy(joined))
    return joined;
  // Dropping "a/.." is wrong when a is a link, so such a path has its directory resolved.
  const fs::path full = fs::absolute(path);
  const bool climbs = std::find(full.begin(), full.end(), "..") != full.end();
  return climbs ? fs::weakly_canonical(full.parent_path()) / full.filename() : full.lexically_normal();
}

}  // namespace kindb
