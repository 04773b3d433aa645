#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace kindb {

// Numbers distinct short texts from 0, in the order that they first come. It is asked several times for each row of a
// table, and is several times faster there than std::unordered_map.
class Numbering {
 public:
  uint32_t operator()(std::string_view text) { return number(key_of(text), text); }
  // For numbering pairs of words instead.
  uint32_t of_words(uint64_t first, uint64_t second) { return number({first, second, 0}, {}); }

  [[nodiscard]] size_t size() const { return texts_.size(); }
  [[nodiscard]] const std::vector<std::string>& texts() const { return texts_; }

  void clear() {
    texts_.clear();
    slots_.assign(slots_.size(), {});
  }

 private:
  static constexpr size_t kFree = SIZE_MAX;

  // Of up to 16 bytes it is the whole text; of more, the first eight and a hash of the rest.
  struct Key {
    uint64_t head = 0, tail = 0;
    size_t size = kFree;

    bool operator==(const Key&) const = default;
  };
  struct Slot {
    Key key;
    uint32_t number = 0;
  };

  static Key key_of(std::string_view text) {
    Key key{0, 0, text.size()};
    if (text.size() < 4) {
      for (const char letter : text) key.head = key.head << 8 | static_cast<unsigned char>(letter);
      return key;
    }
    if (text.size() < 8) {
      std::memcpy(&key.head, text.data(), 4);
      std::memcpy(&key.tail, text.data() + text.size() - 4, 4);
      return key;
    }
    std::memcpy(&key.head, text.data(), 8);
    std::memcpy(&key.tail, text.data() + text.size() - 8, 8);
    if (text.size() > 16) key.tail = std::hash<std::string_view>()(text);
    return key;
  }

  [[nodiscard]] size_t find(const Key& key, std::string_view text) const {
    const uint64_t mixed = key.head * 0x9E3779B97F4A7C15 + key.tail;
    for (size_t at = (mixed ^ mixed >> 32) * 0xBF58476D1CE4E5B9 >> 32;; ++at) {
      const Slot& slot = slots_[at &= slots_.size() - 1];
      if (slot.key.size == kFree || (slot.key == key && (key.size <= 16 || texts_[slot.number] == text))) return at;
    }
  }

  uint32_t number(const Key& key, std::string_view text) {
    const size_t at = find(key, text);
    if (slots_[at].key.size != kFree) return slots_[at].number;
    slots_[at] = {key, static_cast<uint32_t>(texts_.size())};
    texts_.emplace_back(text);
    if (4 * texts_.size() > slots_.size()) grow();
    return texts_.size() - 1;
  }

  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.key.size != kFree) slots_[find(slot.key, texts_[slot.number])] = slot;
    }
  }

  std::vector<std::string> texts_;
  std::vector<Slot> slots_ = std::vector<Slot>(64);
};

}  // namespace kindb
