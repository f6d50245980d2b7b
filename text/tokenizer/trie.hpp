#pragma once

#include <cstdint>
#include <string_view>

#include "text/tokenizer/pair_map.hpp"

namespace troupe::core::tokenization {

// Finds all the words that a text starts with. Each word has a number, not negative.
class Trie {
 public:
  // An empty word is never found.
  void add(std::string_view word, int32_t number) {
    Edge* edge = nullptr;
    for (const char byte : word) {
      edge = &edges_.at(edge == nullptr ? kRoot : edge->node, static_cast<uint8_t>(byte));
      if (edge->node == kRoot) edge->node = ++last_node_;
    }
    if (edge != nullptr) edge->number = number;
  }

  // Calls visit(number, size), from the shortest to the longest.
  template <class Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    int32_t node = kRoot;
    for (size_t size = 1; size <= text.size(); ++size) {
      const Edge* edge = edges_.find(node, static_cast<uint8_t>(text[size - 1]));
      if (edge == nullptr) return;
      if (edge->number != kNoWord) visit(edge->number, size);
      node = edge->node;
    }
  }

 private:
  static constexpr int32_t kRoot = 0;
  static constexpr int32_t kNoWord = -1;

  struct Edge {
    int32_t node = kRoot;
    int32_t number = kNoWord;  // of the word that ends there
  };

  PairMap<Edge> edges_;  // by node and byte
  int32_t last_node_ = kRoot;
};

}  // namespace troupe::core::tokenization
