#include "sql/sources/source_names.h"

#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "sql/connection/arguments.h"

namespace kindb::sql {

NameFrom name_rule_of(Value name_from) {
  constexpr std::array<std::string_view, 3> kRules{"file", "folder", "path"};
  return static_cast<NameFrom>(choose("name_from", name_from, kRules));
}

std::string name_by(NameFrom rule, const std::string& given_path, std::string own_name) {
  if (rule == NameFrom::kFolder && given_path != "-")
    return std::filesystem::path(absolute_path(given_path)).parent_path().filename();
  if (rule == NameFrom::kPath) return given_path;
  return own_name;
}

std::string name_clash(std::string_view name, std::string_view path, std::string_view other_path) {
  return fmt::format("{} and {} would both be named {}; name them with name_from = 'folder' or 'path' (--name-from)",
                     path, other_path, quote_text(name));
}

}  // namespace kindb::sql
