// The layouts are those of LMDB 0.9 (data version 1) on a 64-bit machine; see MDB_page, MDB_meta and MDB_node in mdb.c.
#include "storage/tree_check.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "storage/error.h"
#include "storage/format.h"

namespace kindb::storage {
namespace {

enum PageKind : uint8_t { kBranch = 1, kLeaf = 2, kOverflow = 4, kMeta = 8 };

struct PageHeader {
  uint64_t number;
  uint16_t unused, kind, offsets_end, nodes_begin;

  [[nodiscard]] size_t overflow_pages() const { return offsets_end | size_t{nodes_begin} << 16; }
};
static_assert(sizeof(PageHeader) == kPageHeaderBytes);

struct TreeCounts {
  uint64_t branch_pages, leaf_pages, overflow_pages, entries;

  bool operator==(const TreeCounts&) const = default;
};

struct Tree {
  uint32_t page_bytes;  // of the free tree only
  uint16_t flags, depth;
  TreeCounts counts;
  uint64_t root;
};

struct MetaPage {
  PageHeader header;
  uint32_t magic, version;
  uint64_t address, map_bytes;
  Tree free_tree, main_tree;
  uint64_t last_page, transaction;
};

// In a branch the first three fields are a page number.
struct Node {
  uint16_t size_low, size_high, on_overflow_pages, key_bytes;

  [[nodiscard]] size_t value_bytes() const { return size_low | size_t{size_high} << 16; }
  [[nodiscard]] size_t child() const { return value_bytes() | size_t{on_overflow_pages} << 32; }
};

class TreeChecker {
 public:
  TreeChecker(const File& file, const std::string& name, const std::function<void()>& poll)
      : file_(file), name_(name), poll_(poll) {}

  void run() {
    const MetaPage first = read_meta(0);
    page_bytes_ = first.free_tree.page_bytes;
    const MetaPage second = read_meta(page_bytes_);
    const bool second_is_newer = second.transaction > first.transaction;
    const MetaPage& meta = second_is_newer ? second : first;
    require(second.free_tree.page_bytes == page_bytes_ && (meta.transaction % 2 == 1) == second_is_newer &&
                meta.transaction - std::min(first.transaction, second.transaction) <= 1 && meta.last_page >= 1,
            "its two headers disagree");
    require(meta.last_page < file_.status().st_size / page_bytes_, "the file is truncated");
    claimed_.resize(meta.last_page + 1);
    claim(0, 2);
    walk_tree(meta.main_tree, /*free_tree=*/false);
    walk_tree(meta.free_tree, /*free_tree=*/true);
    require(std::count(claimed_.begin(), claimed_.end(), false) == 0, "pages are unaccounted for");
  }

 private:
  void require(bool sound, const std::string& what) const {
    if (!sound) throw_damaged(name_, "the store's tree is damaged (" + what + ')');
  }

  template <class Field>
  [[nodiscard]] Field read(size_t offset) const {
    Field field{};
    require(file_.read_at(offset, std::as_writable_bytes(std::span(&field, 1))), "the file is truncated");
    return field;
  }

  [[nodiscard]] MetaPage read_meta(size_t offset) const {
    constexpr uint16_t kIntegerKeys = 0x08;
    const auto meta = read<MetaPage>(offset);
    const size_t bytes = meta.free_tree.page_bytes;
    require(meta.header.kind == kMeta && meta.magic == 0xBEEFC0DE && meta.version == 1 && std::has_single_bit(bytes) &&
                bytes >= kBlockBytes && bytes <= 32 << 10 && (meta.free_tree.flags & 0xFF) == kIntegerKeys &&
                meta.main_tree.flags == 0,
            "a header is malformed, or this is no kindb store");
    return meta;
  }

  // Each page belongs to one tree, one value or the free list, which also rules out loops.
  void claim(size_t first, size_t count) {
    require(first < claimed_.size() && count <= claimed_.size() - first, "a page number is out of range");
    for (size_t page = first; page < first + count; ++page) {
      require(!claimed_[page], "a page is used twice");
      claimed_[page] = true;
    }
  }

  void walk_tree(const Tree& tree, bool free_tree) {
    constexpr int kDeepest = 32;
    in_free_tree_ = free_tree;
    counts_ = {};
    last_key_.clear();
    separator_.clear();
    require((tree.depth == 0) == (tree.root == UINT64_MAX) && tree.depth <= kDeepest, "its depth is wrong");
    if (tree.depth != 0) walk_page(tree.root, tree.depth - 1);
    require(counts_ == tree.counts, "entries are missing");
  }

  void walk_page(size_t number, int levels_below) {
    if (poll_) poll_();
    claim(number, 1);
    const size_t start = number * page_bytes_;
    const auto header = read<PageHeader>(start);
    const bool leaf = levels_below == 0;
    ++(leaf ? counts_.leaf_pages : counts_.branch_pages);
    const size_t fewest_nodes = leaf || in_free_tree_ ? 1 : 2;
    require(header.number == number && header.kind == (leaf ? kLeaf : kBranch) && header.offsets_end % 2 == 0 &&
                header.offsets_end >= sizeof header + 2 * fewest_nodes && header.offsets_end <= header.nodes_begin,
            "a page is malformed");
    size_t filled = 0;
    for (size_t slot = sizeof header; slot < header.offsets_end; slot += 2) {
      const size_t at = read<uint16_t>(start + slot);
      const auto node = read<Node>(start + at);
      const size_t value_bytes = !leaf ? 0 : node.on_overflow_pages != 0 ? sizeof(uint64_t) : node.value_bytes();
      const size_t bytes = sizeof node + node.key_bytes + value_bytes;
      require(at % 2 == 0 && at >= header.nodes_begin && at + bytes <= page_bytes_, "an entry is misplaced");
      filled += bytes + bytes % 2;
      // A branch's first key is never looked at.
      if (leaf || slot != sizeof header) take_key(start + at + sizeof node, node.key_bytes, leaf);
      leaf ? take_value(start + at + sizeof node + node.key_bytes, node) : walk_page(node.child(), levels_below - 1);
    }
    require(header.nodes_begin + filled == page_bytes_, "a page's entries do not fill it");
  }

  void take_key(size_t offset, size_t bytes, bool leaf) {
    require(bytes == (in_free_tree_ ? sizeof(uint64_t) : sizeof(Key)), "a key is malformed");
    std::string key(bytes, 0);
    require(file_.read_at(offset, std::as_writable_bytes(std::span(key))), "the file is truncated");
    if (in_free_tree_) std::ranges::reverse(key);
    require(key > last_key_ && key >= separator_, "keys are out of order");
    (leaf ? last_key_ : separator_) = std::move(key);
  }

  void take_value(size_t offset, const Node& node) {
    ++counts_.entries;
    require(node.on_overflow_pages <= 1, "an entry is malformed");
    if (node.on_overflow_pages != 0) {
      const auto first = read<uint64_t>(offset);
      require(first < claimed_.size(), "a page number is out of range");
      const auto header = read<PageHeader>(first * page_bytes_);
      require(header.number == first && header.kind == kOverflow &&
                  sizeof header + node.value_bytes() <= header.overflow_pages() * page_bytes_,
              "a value's pages are malformed");
      claim(first, header.overflow_pages());
      counts_.overflow_pages += header.overflow_pages();
      offset = first * page_bytes_ + sizeof header;
    }
    if (!in_free_tree_) return;
    // A count, and then page numbers.
    std::vector<uint64_t> list(node.value_bytes() / sizeof(uint64_t));
    require(!list.empty() && file_.read_at(offset, std::as_writable_bytes(std::span(list))) && list[0] < list.size(),
            "a list of free pages is malformed");
    for (const uint64_t page : std::span(list).subspan(1, list[0])) claim(page, 1);
  }

  const File& file_;
  const std::string& name_;
  const std::function<void()>& poll_;
  size_t page_bytes_ = 0;
  std::vector<bool> claimed_;
  bool in_free_tree_ = false;
  TreeCounts counts_{};
  std::string last_key_;
  std::string separator_;
};

}  // namespace

void check_tree(const File& file, const std::string& name, const std::function<void()>& poll) {
  TreeChecker(file, name, poll).run();
}

}  // namespace kindb::storage
