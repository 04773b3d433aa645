#include "engine/io/file_guard.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <vector>

#include "engine/core/error.h"

namespace kindb {
namespace {

struct GuardedFiles {
  std::mutex mutex;
  std::vector<InputScope*> scopes;
  std::vector<OutputClaim*> claims;
};

// Never destroyed, since a program may close its connections while it exits.
GuardedFiles& guarded_files() {
  static auto* const files = new GuardedFiles;
  return *files;
}

// "-" stands for `standard_stream`.
std::optional<FileIdentity> identity_of(const std::string& path, int standard_stream) {
  struct stat status{};
  const int result = path == "-" ? fstat(standard_stream, &status) : stat(path.c_str(), &status);
  if (result != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return std::nullopt;
  return FileIdentity(status.st_dev, status.st_ino);
}

[[noreturn]] void refuse_to_overwrite(const std::string& path) {
  throw InputError(fmt::format("{} is an input, and will not be overwritten; write the output elsewhere",
                               path == "-" ? "the file on standard output" : path));
}

}  // namespace

void note_input(const std::string& path) {
  GuardedFiles& guarded = guarded_files();
  const std::scoped_lock lock(guarded.mutex);
  for (InputScope* scope : guarded.scopes) {
    if (scope->collects_) scope->paths_.insert(path);
  }
  for (OutputClaim* claim : guarded.claims) {
    if (!claim->file_ || claim->file_ != identity_of(path, STDIN_FILENO)) continue;
    claim->was_read_ = true;
    refuse_to_overwrite(claim->path_);
  }
}

InputScope::InputScope() : collects_(true) {
  const std::scoped_lock lock(guarded_files().mutex);
  guarded_files().scopes.push_back(this);
}

InputScope::InputScope(const std::string& path) : collects_(false), paths_{path} {
  note_input(path);
  const std::scoped_lock lock(guarded_files().mutex);
  guarded_files().scopes.push_back(this);
}

InputScope::~InputScope() {
  const std::scoped_lock lock(guarded_files().mutex);
  std::erase(guarded_files().scopes, this);
}

std::weak_ptr<const void> InputScope::newest() {
  const std::scoped_lock lock(guarded_files().mutex);
  const std::vector<InputScope*>& scopes = guarded_files().scopes;
  return !scopes.empty() && scopes.back()->collects_ ? scopes.back()->lifetime_ : nullptr;
}

bool InputScope::has(FileIdentity file) {
  for (const std::string& path : std::exchange(paths_, {})) {
    if (const auto input = identity_of(path, STDIN_FILENO)) files_.insert(*input);
  }
  return files_.contains(file);
}

OutputClaim::OutputClaim(std::string path) : path_(std::move(path)), file_(identity_of(path_, STDOUT_FILENO)) {
  std::error_code unreachable;  // opening the file will say why
  if (path_ != "-") real_path_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path_), unreachable);
  GuardedFiles& guarded = guarded_files();
  const std::scoped_lock lock(guarded.mutex);
  for (InputScope* scope : guarded.scopes) {
    if (file_ && scope->has(*file_)) refuse_to_overwrite(path_);
  }
  if (!real_path_.empty() && std::ranges::count(guarded.claims, real_path_, &OutputClaim::real_path_) != 0)
    throw InputError(fmt::format("{} is named for two outputs", path_));
  guarded.claims.push_back(this);
}

OutputClaim::~OutputClaim() {
  const std::scoped_lock lock(guarded_files().mutex);
  std::erase(guarded_files().claims, this);
}

void OutputClaim::require_unread() const {
  const std::scoped_lock lock(guarded_files().mutex);
  if (was_read_) refuse_to_overwrite(path_);
}

}  // namespace kindb
