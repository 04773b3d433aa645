// Values as bytes, between processes of one build. Nothing is stored in this form.
//
// A value is plain data, an optional, a container or a tuple of values, or a struct for which `fields_of(Struct&)`
// returns a std::tie of its members. That one list serves both the sender and the receiver.
#pragma once

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>

namespace kindb {

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <class T>
concept HasFields = requires(T& value) { fields_of(value); };
template <class T>
concept PlainValue = std::is_trivially_copyable_v<T> && !std::ranges::range<T> && !std::is_pointer_v<T> &&
                     !TupleLike<T> && !HasFields<T>;

class Packer {
 public:
  template <class... Values>
  void put(const Values&... values) {
    (put_one(values), ...);
  }

  std::string bytes;

 private:
  template <class T>
  void put_one(const T& value) {
    if constexpr (PlainValue<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (HasFields<T>) {
      put(fields_of(const_cast<T&>(value)));
    } else if constexpr (TupleLike<T>) {
      std::apply([this](const auto&... fields) { this->put(fields...); }, value);
    } else if constexpr (!std::ranges::range<T>) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (put(value.size()); PlainValue<typename T::value_type>) {
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(typename T::value_type));
    } else {
      for (const auto& element : value) put(element);
    }
  }
};

template <class... Values>
[[nodiscard]] std::string pack(const Values&... values) {
  Packer packer;
  packer.put(values...);
  return std::move(packer.bytes);
}

// Gives back what a Packer took, in the same order. Borrows the bytes.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void take(Values&... values) {
    (take_one(values), ...);
  }
  template <class T>
  [[nodiscard]] T next() {
    T value{};
    take(value);
    return value;
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  template <class T>
  void take_one(T& value) {
    if constexpr (PlainValue<T>) {
      copy_to(&value, sizeof value);
    } else if constexpr (HasFields<T>) {
      auto fields = fields_of(value);
      take(fields);
    } else if constexpr (TupleLike<T>) {
      std::apply([this](auto&... fields) { this->take(fields...); }, value);
    } else if constexpr (!std::ranges::range<T>) {
      value = next<bool>() ? T(next<typename T::value_type>()) : T();
    } else if constexpr (value.resize(next<size_t>()); PlainValue<typename T::value_type>) {
      copy_to(value.data(), value.size() * sizeof(typename T::value_type));
    } else {
      for (auto& element : value) take(element);
    }
  }

  void copy_to(void* out, size_t bytes) {
    if (rest_.copy(static_cast<char*>(out), bytes) != bytes) throw std::logic_error("a rank's message ends early");
    rest_.remove_prefix(bytes);
  }

  std::string_view rest_;
};

}  // namespace kindb
