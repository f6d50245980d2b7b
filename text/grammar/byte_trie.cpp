#include "text/grammar/byte_trie.hpp"

#include <algorithm>

namespace troupe::core::masking {

ByteTrie::ByteTrie(std::vector<Token> tokens) : nodes_(1) {
  std::ranges::sort(tokens, {}, &Token::bytes);
  std::vector<size_t> path;  // the nodes of the token before
  const auto close_below = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) nodes_[path.back()].after_subtree = nodes_.size();
  };
  const auto add_node = [&](uint8_t byte) {
    nodes_.push_back({.after_subtree = 0,
                      .first_id = static_cast<uint32_t>(ids_.size()),
                      .depth = static_cast<uint16_t>(path.size()),
                      .byte = byte});
  };

  std::string_view before;
  for (const auto& [bytes, id] : tokens) {
    close_below(std::ranges::mismatch(bytes, before).in1 - bytes.begin());
    for (const char byte : bytes.substr(path.size())) {
      path.push_back(nodes_.size());
      add_node(byte);
    }
    ids_.push_back(id);
    depth_ = std::max(depth_, bytes.size());
    before = bytes;
  }
  close_below(0);
  add_node(0);
}

void ByteTrie::allow_readable(Matcher& matcher, Matcher::State state,
                              std::span<uint32_t> mask) const {
  std::vector<Matcher::State> states(depth_ + 1, state);  // at each depth of the path
  for (size_t index = 0; index + 1 < nodes_.size();) {
    const Node& node = nodes_[index];
    if (node.depth > 0) states[node.depth] = matcher.next(states[node.depth - 1], node.byte);
    if (states[node.depth] == Matcher::kDead) {
      index = node.after_subtree;
      continue;
    }
    ++index;
    for (uint32_t at = node.first_id; at < nodes_[index].first_id; ++at)
      set_allowed(mask, ids_[at]);
  }
}

}  // namespace troupe::core::masking
