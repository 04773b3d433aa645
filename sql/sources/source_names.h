// What a source's files are called in a table.
#pragma once

#include "engine/io/sources.h"
#include "sql/adapter/value.h"

namespace kindb::sql {

enum class NameFrom : uint8_t { kFile, kFolder, kPath };
[[nodiscard]] NameFrom name_rule_of(Value name_from);

// `own_name` is the one that the file itself gives.
[[nodiscard]] std::string name_by(NameFrom rule, const std::string& given_path, std::string own_name);

// The message for two different files with one name.
[[nodiscard]] std::string name_clash(std::string_view name, std::string_view path, std::string_view other_path);

}  // namespace kindb::sql
