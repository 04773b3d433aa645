#include "engine/io/sources.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "engine/core/words.h"
#include "engine/io/directory.h"
#include "engine/io/file_guard.h"
#include "engine/io/file_version.h"
#include "engine/io/source_list.h"

namespace kindb {
namespace {

class Lister {
 public:
  Lister(const Poll& poll, SourceKind kind, bool finds_each_once)
      : poll_(poll), kind_(kind), finds_each_once_(finds_each_once) {}

  void add_source(const std::string& source) try {
    if (source.empty() || source.find('\0') != std::string::npos) throw InputError("the source is not a path");
    pool_.clear();
    source.starts_with('@') && !std::filesystem::exists(source) ? add_list(source.substr(1)) : add_pattern(source);
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(
        fmt::format("{}: {}", error.path1().empty() ? source : error.path1().string(), error.code().message()));
  }

  // A file that one source passes over may be named by another.
  SourceListing finish() && {
    std::erase_if(listing_.passed_over, [&](const std::string& path) { return places_.contains(absolute_path(path)); });
    return std::move(listing_);
  }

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
    // Pipes are meant only if the pattern picks out nothing else.
    const auto is_pipe = [](const std::string& path) {
      struct stat file{};
      return stat(path.c_str(), &file) == 0 && S_ISFIFO(file.st_mode);
    };
    const bool only_pipes = std::ranges::all_of(paths, is_pipe);
    for (const std::string& path : paths)
      !only_pipes&& is_pipe(path) ? listing_.passed_over.push_back(path) : add_path(path);
  }

  void add_list(const std::string& list) {
    for (const ListEntry& entry : read_source_list(list)) {
      try {
        if (!entry.sample.empty() && kind_ == SourceKind::kTables)
          throw InputError("a list of repertoires has one path on each line, and no other column");
        pool_ = entry.sample;
        add_pattern(entry.source);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", entry.place, error.what()));
      }
    }
  }

  void add_path(const std::string& path) {
    if (!std::filesystem::is_directory(path)) return add_file(path);
    DirectoryFiles files = list_directory(path, kind_, poll_);
    if (files.taken.empty()) {
      throw InputError(
          fmt::format("{}: holds no {}{}", path,
                      kind_ == SourceKind::kTables ? "table file (.tsv .csv .txt .tab .airr)" : "sequence file",
                      files.passed_over.empty() ? "" : ", only " + some_of(files.passed_over)));
    }
    // The directory is made absolute once, since that takes a system call.
    const size_t given_length = path.size() + (path.ends_with('/') ? 0 : 1);
    std::string folder = absolute_path(path.substr(0, given_length - 1) + "/x");
    folder.pop_back();
    if (listing_.samples.empty()) listing_.samples.reserve(files.taken.size());
    for (std::string& file : files.taken) {
      std::string absolute = folder + file.substr(given_length);
      add_file(std::move(file), std::move(absolute), /*in_directory=*/true);
    }
    std::ranges::move(files.passed_over, std::back_inserter(listing_.passed_over));
  }

  void add_file(const std::string& path) { add_file(path, absolute_path(path), /*in_directory=*/false); }

  void add_file(std::string path, std::string absolute, bool in_directory) {
    if (poll_ && ++files_seen_ % 256 == 0) poll_();
    if (const auto place = finds_each_once_ ? places_.end() : places_.emplace(absolute, listing_.samples.size()).first;
        place != places_.end() && place->second != listing_.samples.size()) {
      Sample& file = listing_.samples[place->second];
      if (!pool_.empty() && !file.pool.empty() && file.pool != pool_)
        throw InputError(fmt::format("{} is given to both {} and {}", path, file.pool, pool_));
      if (!pool_.empty()) file.pool = pool_;
      return;
    }
    note_input(path);
    Sample file{.paths = {},
                .name = name_from_file(path, kind_),
                .path = std::move(absolute),
                .in_directory = in_directory,
                .pool = pool_};
    if (const auto version = version_of(path)) {
      file.bytes = version->bytes;
      file.stamp = fmt::format("{}:{}.{:09}", version->bytes, version->seconds, version->nanoseconds);
    }
    file.paths.push_back(std::move(path));
    listing_.samples.push_back(std::move(file));
  }

  const Poll& poll_;
  SourceKind kind_;
  bool finds_each_once_;  // as in a single directory, which then needs no places_
  std::string pool_;      // of the sheet's row that is being listed
  size_t files_seen_ = 0;
  std::unordered_map<std::string, size_t> places_;  // in the listing, by absolute path
  SourceListing listing_;
};

}  // namespace

SourceListing list_sources(std::span<const std::string> sources, SourceKind kind, const Poll& poll,
                           const std::function<void(std::string_view)>& skip) {
  std::error_code absent;
  Lister lister(poll, kind, sources.size() == 1 && std::filesystem::is_directory(sources[0], absent));
  for (const std::string& source : sources) {
    try {
      lister.add_source(source);
    } catch (const InputError& error) {
      if (!skip) throw;
      skip(error.what());
    }
  }
  return std::move(lister).finish();
}

std::vector<std::string> list_source(const std::string& source, const Poll& poll, SourceKind kind) {
  std::vector<std::string> paths;
  for (const Sample& file : list_sources({&source, 1}, kind, poll).samples) paths.push_back(file.paths[0]);
  return paths;
}

}  // namespace kindb
