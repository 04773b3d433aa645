// Reading a list of files, or a sheet of samples and their files.
#pragma once

#include <string>
#include <vector>

namespace kindb {

struct ListEntry {
  std::string source;  // a file, a directory or a glob
  std::string sample;  // empty unless the list is a sheet
  std::string place;   // for a message: "list.txt:7", or "sheet.csv, sample gut"
};

// A list has a source on each line. A sheet is CSV or TSV, with a column of samples and any number that name files.
// Lines that begin with '#' are comments. Throws InputError if there is no entry, or a row lacks its sample or its
// files.
[[nodiscard]] std::vector<ListEntry> read_source_list(const std::string& path);

}  // namespace kindb
