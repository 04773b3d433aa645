#include "sql/genomes/options.h"

#include <fmt/ranges.h>

#include <array>
#include <filesystem>

#include "engine/sketch/sketch_file.h"
#include "sql/connection/arguments.h"
#include "sql/genomes/table.h"

namespace kindb::sql {
namespace {

using namespace std::string_view_literals;
constexpr std::array kIndexNames{"auto"sv, "dense"sv, "sparse"sv, "none"sv};
constexpr std::array kHashNames{"splitmix"sv, "bbtools"sv};

}  // namespace

GenomeOptions GenomeOptions::from_typed(Options typed, Connection& connection) {
  GenomeOptions options;
  std::unique_ptr<SketchFile> file;
  const auto like = typed.extract("like"), blacklist = typed.extract("blacklist");
  if (like && !find_table(connection, like.mapped()) && std::filesystem::exists(like.mapped())) {
    auto bytes = PrefixedStream::peek(open_bytes(like.mapped()));
    file = open_sketch_file(bytes, like.mapped());
    if (!file)
      throw InputError(fmt::format("{}: `like` takes a table, a BBTools A48 file or a cuDDL database", like.mapped()));
    options.recipe = file->recipe;
    options.blacklist_name = file->recipe.blacklist ? like.mapped() : "";
  } else if (like) {
    options = OpenGenomes(connection, like.mapped())->genome_options();
  }
  const int k_before = options.recipe.params.k;
  options.apply(typed);
  Recipe& recipe = options.recipe;
  if (blacklist) {
    recipe.use(Blacklist::read(open_bytes(blacklist.mapped()), blacklist.mapped(), recipe.params));
    options.blacklist_name = std::filesystem::path(blacklist.mapped()).filename();
  } else if (recipe.blacklist) {
    if (recipe.params.k != k_before)
      throw InputError(fmt::format("{} has a blacklist of {}-mers; give `blacklist` too", like.mapped(), k_before));
    recipe.use(std::make_shared<Blacklist>(
        std::vector(recipe.blacklist->kmers().begin(), recipe.blacklist->kmers().end()), recipe.params));
  }
  if (file && file->blacklist_name && !blacklist) file->adopt(recipe, like.mapped());
  return options;
}

GenomeOptions GenomeOptions::from_stored(Options stored) {
  constexpr size_t kDigits = 16;
  GenomeOptions options;
  const auto name = stored.extract("blacklist_name"), digits = stored.extract("blacklist_kmers");
  stored.erase("blacklist");
  options.apply(stored);
  if (!name || !digits) return options;
  std::vector<uint64_t> kmers(digits.mapped().size() / kDigits);
  for (size_t i = 0; i < kmers.size(); ++i) {
    const char* first = &digits.mapped()[i * kDigits];
    std::from_chars(first, first + kDigits, kmers[i], 16);
  }
  options.recipe.use(std::make_shared<Blacklist>(std::move(kmers), options.recipe.params));
  options.blacklist_name = name.mapped();
  return options;
}

void GenomeOptions::apply(const Options& options) {
  SketchParams& params = recipe.params;
  if (const auto hash = options.find("hash"); hash != options.end()) {
    const HashKind kind = choose("hash", hash->second, kHashNames) == 0 ? HashKind::kSplitmix : HashKind::kBbtools;
    if (std::exchange(params.hash, kind) != kind) params.seed = default_seed(kind);
  }
  for (const auto& [name, value] : options) {
    if (name == "k") {
      params.k = parse_integer<int>(name, value);
    } else if (name == "buckets") {
      params.buckets = parse_integer<int>(name, value);
    } else if (name == "exponent") {
      params.exponent = parse_integer<int>(name, value);
    } else if (name == "seed") {
      params.seed = parse_integer<uint64_t>(name, value);
    } else if (name == "index") {
      index = static_cast<IndexChoice>(choose(name, value, kIndexNames));
    } else if (name != "hash") {
      throw InputError(fmt::format(
          "genomes has no option `{}`; it has k, buckets, exponent, hash, seed, blacklist, index and like", name));
    }
  }
  validate(params);
}

Options GenomeOptions::to_stored() const {
  const SketchParams& params = recipe.params;
  Options stored{{"k", std::to_string(params.k)},
                 {"buckets", std::to_string(params.buckets)},
                 {"exponent", std::to_string(params.exponent)},
                 {"hash", std::string(name_of(params.hash))},
                 {"seed", std::to_string(params.seed)},
                 {"index", std::string(kIndexNames.at(static_cast<size_t>(index)))}};
  if (!recipe.blacklist) return stored;
  stored["blacklist"] = fmt::format("{:016x}", params.blacklist);
  stored["blacklist_name"] = blacklist_name;
  stored["blacklist_kmers"] = fmt::format("{:016x}", fmt::join(recipe.blacklist->kmers(), ""));
  return stored;
}

}  // namespace kindb::sql
