// Telling whether a file is still the one that was seen before.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace kindb {

struct FileVersion {
  uint64_t inode = 0;
  uint64_t bytes = 0;
  int64_t seconds = 0;  // when it was last written
  int64_t nanoseconds = 0;

  bool operator==(const FileVersion&) const = default;
};

// Both give nothing unless it is a regular file. The path "-" is none.
[[nodiscard]] std::optional<FileVersion> version_of(const std::string& path);
[[nodiscard]] std::optional<FileVersion> version_of(int descriptor);

// Throws the InputError for a file whose version changed under its reader.
[[noreturn]] void throw_changed(const std::string& path);

}  // namespace kindb
