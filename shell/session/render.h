#pragma once

#include <array>
#include <cstdio>

#include "sql/adapter/database.h"

namespace kindb::shell {

enum class Mode : uint8_t { kTable, kTsv, kCsv, kJson };
inline constexpr std::array<std::string_view, 4> kModeNames{"table", "tsv", "csv", "json"};

using RowVisitor = std::function<void(const sql::Statement&)>;

// Steps `statement` to its end, shows each row to `observe` if there is one, writes its rows, and returns their number.
// Throws if the output cannot be written.
size_t render(sql::Statement& statement, Mode mode, std::FILE* out, const RowVisitor& observe);

void append_csv(std::string& line, std::string_view text);

// With control characters spelled out, so that a name cannot steer the terminal.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace kindb::shell
