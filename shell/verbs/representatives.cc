#include "shell/verbs/representatives.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "engine/align/genome_files.h"
#include "engine/core/words.h"
#include "engine/io/sources.h"
#include "engine/sketch/sketcher.h"
#include "shell/verbs/verb.h"
#include "sql/genomes/table.h"

namespace kindb::shell {
namespace {

struct ChosenFile {
  std::string name;
  std::string path;
  Sketch sketch;
  bool verified = false;
};

// The catalogue may be someone else's, and a link to one of the user's own files could be passed on unnoticed.
void verify(Session& session, const Recipe& recipe, std::span<ChosenFile> chosen) {
  const std::shared_ptr<Runtime> runtime = session.registry().connection->runtime();
  run_polled(
      *runtime, [&] { session.poll(); },
      [&](const std::stop_token& stop) {
        align::GenomeFiles files(recipe, 0);
        runtime->parallel_for(chosen.size(), [&](size_t at, int) {
          ChosenFile& file = chosen[at];
          const ReadOptions options = runtime->read_options(stop);
          try {
            file.verified = files.is_assembly(file.path, options) &&
                            sketch_together(*runtime, {&file.path, 1}, nullptr, recipe, options).sketch == file.sketch;
          } catch (const InputError&) {
            file.verified = false;
          }
        });
      });
}

// The genome's name, with its file's suffixes.
std::string link_name(const ChosenFile& file) {
  const std::string own = std::filesystem::path(file.path).filename();
  const std::string suffixes = own.substr(std::min(name_from_file(own).size(), own.size()));
  std::string name = file.name.ends_with(suffixes) ? file.name : file.name + suffixes;
  std::ranges::replace(name, '/', '_');
  return name.starts_with('.') ? '_' + name : name;
}

}  // namespace

void require_empty_folder(const std::string& folder) {
  namespace fs = std::filesystem;
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder)))
    throw InputError(fmt::format("--representatives needs a new or empty folder, and {} is not one", folder));
}

void link_representatives(Session& session, const std::string& table, const std::vector<std::string>& names,
                          const std::string& folder) {
  const Recipe recipe = sql::recipe_of(*session.registry().connection, session.db().value("SELECT ?", table));
  sql::Statement row =
      session.db().prepare(fmt::format("SELECT path, sketch FROM {} WHERE name = ?", sql::quote_name(table)));
  constexpr size_t kSketchesAtOnce = 1024;
  std::set<std::string> paths;
  std::vector<std::pair<std::string, std::string>> links;
  for (size_t first = 0; first < names.size(); first += kSketchesAtOnce) {
    std::vector<ChosenFile> chosen;
    for (const std::string& name : std::span(names).subspan(first, std::min(kSketchesAtOnce, names.size() - first))) {
      if (row.with(name).step()) chosen.push_back({name, std::string(row[0].text()), sketch_from_blob(row[1].blob())});
      // Records of one file would each cost a pass over it, and none could be linked.
      if (!chosen.empty() && !paths.insert(chosen.back().path).second) chosen.back().path.clear();
    }
    verify(session, recipe, chosen);
    for (const ChosenFile& file : chosen) {
      if (!file.verified) {
        throw InputError(fmt::format("{} has no assembly file of its own, as it was added, so nothing was linked in {}",
                                     sql::quote_text(file.name), folder));
      }
      links.emplace_back(link_name(file), absolute_path(file.path));
    }
  }
  std::ranges::sort(links);
  if (const auto twice = std::ranges::adjacent_find(links, {}, [](const auto& link) { return link.first; });
      twice != links.end())
    throw InputError(fmt::format("two representatives would both be linked as {}", twice->first));
  std::filesystem::create_directories(folder);
  for (const auto& [name, path] : links) std::filesystem::create_symlink(path, std::filesystem::path(folder) / name);
  tell(fmt::format("linked {} in {}", counted(links.size(), "representative"), folder));
}

}  // namespace kindb::shell
