#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "text/tokenizer/vocabulary.hpp"

namespace troupe::core::tokenization {

// A stretch of a word, as byte-pair encoding joins them.
struct Symbol {
  static constexpr TokenId kNoToken = -1;

  TokenId id = kNoToken;
  uint32_t start = 0;
  uint32_t size = 0;
};

struct Merge {
  float rank = 0;  // the lowest goes first, and among equals the leftmost
  TokenId id = 0;
};

// Merges neighbouring symbols until none can be, in n log n steps. One serves many words, and keeps
// its memory between them.
class Merger {
 public:
  void clear() { nodes_.clear(); }

  void append(Symbol symbol) {
    const auto index = static_cast<int32_t>(nodes_.size());
    nodes_.push_back({.symbol = symbol, .previous = index - 1, .next = index + 1});
  }

  // find_merge(left, right) gives a std::optional<Merge>.
  template <class FindMerge>
  void merge(const FindMerge& find_merge) {
    const auto end = static_cast<int32_t>(nodes_.size());
    const auto consider = [&](int32_t index) {
      if (index < 0) return;
      Node& left = nodes_[index];
      left.merge =
          left.next == end ? std::nullopt : find_merge(left.symbol, nodes_[left.next].symbol);
      if (!left.merge) return;
      queue_.push_back({left.merge->rank, index});
      std::ranges::push_heap(queue_, std::greater());
    };

    queue_.clear();
    for (int32_t index = 0; index < end; ++index) consider(index);
    while (!queue_.empty()) {
      std::ranges::pop_heap(queue_, std::greater());
      const auto [rank, index] = queue_.back();
      queue_.pop_back();
      Node& left = nodes_[index];
      const bool is_outdated = !left.merge || left.merge->rank != rank;
      if (is_outdated) continue;

      Node& right = nodes_[left.next];
      left.symbol.id = left.merge->id;
      left.symbol.size += right.symbol.size;
      left.next = right.next;
      right.merge.reset();
      if (left.next != end) nodes_[left.next].previous = index;
      consider(left.previous);
      consider(index);
    }
  }

  template <class Visit>
  void for_each_symbol(const Visit& visit) const {
    for (size_t index = 0; index < nodes_.size(); index = nodes_[index].next)
      visit(nodes_[index].symbol);
  }

 private:
  struct Node {
    Symbol symbol;
    int32_t previous = 0;
    int32_t next = 0;
    std::optional<Merge> merge;  // with the next
  };

  std::vector<Node> nodes_;
  std::vector<std::pair<float, int32_t>> queue_;  // a merge's rank and its left node
};

}  // namespace troupe::core::tokenization
