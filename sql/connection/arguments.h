// Reading what users pass to kindb's functions. Each throws an InputError that names the argument and what it takes.
#pragma once

#include <charconv>
#include <vector>

#include "engine/core/error.h"
#include "sql/adapter/value.h"

namespace kindb::sql {

[[noreturn]] void reject(std::string_view name, std::string_view given, std::string_view expected);

// The place of `given`, in any letter case, among `choices`.
size_t choose(std::string_view name, std::string_view given, std::span<const std::string_view> choices);

// The same for an optional argument, whose default is the first choice.
inline size_t choose(std::string_view name, Value given, std::span<const std::string_view> choices) {
  return given.is_null() ? 0 : choose(name, given.text(), choices);
}

template <class Integer>
Integer parse_integer(std::string_view name, std::string_view text) {
  Integer number{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status != std::errc() || end != text.data() + text.size()) reject(name, text, "a whole number");
  return number;
}

int64_t integer_in(std::string_view name, Value given, int64_t least, int64_t most);
double fraction_of(std::string_view name, Value given);
// NULL is false.
bool flag_of(std::string_view name, Value given);
// A number of bytes, or of K, M, G or T, which are powers of 1024.
size_t bytes_of(std::string_view name, std::string_view given);
// GPU numbers between commas.
std::vector<int> gpu_numbers_of(std::string_view name, std::string_view given);

}  // namespace kindb::sql
