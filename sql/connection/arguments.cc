#include "sql/connection/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace kindb::sql {

void reject(std::string_view name, std::string_view given, std::string_view expected) {
  constexpr size_t kLongestShown = 60;
  throw InputError(fmt::format("{} must be {}, not {}", name, expected, quote_text(given.substr(0, kLongestShown))));
}

size_t choose(std::string_view name, std::string_view given, std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, lower_case(given));
  if (found == choices.end()) {
    reject(name, given, fmt::format("{} or {}", fmt::join(choices.first(choices.size() - 1), ", "), choices.back()));
  }
  return found - choices.begin();
}

int64_t integer_in(std::string_view name, Value given, int64_t least, int64_t most) {
  const std::optional<int64_t> number = given.as_whole_number();
  if (!number || *number < least || *number > most)
    reject(name, given.text(), fmt::format("a whole number from {} to {}", least, most));
  return *number;
}

double fraction_of(std::string_view name, Value given) {
  const std::optional<double> number = given.as_number();
  if (!number || *number < 0 || *number > 1) reject(name, given.text(), "a fraction from 0 to 1, such as 0.95");
  return *number;
}

bool flag_of(std::string_view name, Value given) { return !given.is_null() && integer_in(name, given, 0, 1) != 0; }

size_t bytes_of(std::string_view name, std::string_view given) {
  double number = 0;
  const auto [end, status] = std::from_chars(given.data(), given.data() + given.size(), number);
  std::string unit = lower_case({end, given.data() + given.size()});
  std::erase(unit, ' ');
  const size_t prefix = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit[0]);
  if (prefix != std::string_view::npos) {
    number = std::ldexp(number, static_cast<int>(10 * (prefix + 1)));
    unit.erase(0, unit.ends_with("ib") ? 2 : 1);
  }
  if (status != std::errc() || !(number >= 0 && number < 0x1p60) || (!unit.empty() && unit != "b")) {
    reject(name, given, "a size such as 500M or 4G");
  }
  return static_cast<size_t>(number);
}

std::vector<int> gpu_numbers_of(std::string_view name, std::string_view given) {
  constexpr size_t kMostGpus = 64;
  constexpr int kLastNumber = 1023;
  std::vector<int> numbers;
  for (size_t begin = 0, end = 0; begin <= given.size(); begin = end + 1) {
    end = std::min(given.find(',', begin), given.size());
    const std::string_view digits = trim_spaces(given.substr(begin, end - begin));
    int number = -1;
    const char* read = std::from_chars(digits.data(), digits.data() + digits.size(), number).ptr;
    if (read != digits.data() + digits.size() || number < 0 || number > kLastNumber || numbers.size() == kMostGpus)
      reject(name, given, fmt::format("a list such as 0,1 of at most {} GPUs, from 0 to {}", kMostGpus, kLastNumber));
    numbers.push_back(number);
  }
  return numbers;
}

}  // namespace kindb::sql
