#include "text/grammar/token_trie.hpp"

#include <algorithm>
#include <functional>

#include "text/tokenizer/characters.hpp"

namespace troupe::core {
namespace {

bool is_whole_characters(std::string_view bytes) {
  return tokenization::size_of_valid_start(bytes) == bytes.size();
}

bool needs_escape(uint8_t byte) {
  return byte < ' ' || byte == '"' || byte == '\\';
}

}  // namespace

TokenTrie::TokenTrie(const Tokenizer& tokenizer)
    : bytes_(tokenizer.size()), first_bytes_(tokenizer.size()) {
  plain_up_to_.fill(masking::Mask(masking::words_for(tokenizer.size())));
  std::vector<masking::ByteTrie::Token> plain;
  std::vector<masking::ByteTrie::Token> others;
  std::vector<masking::ByteTrie::Token> first;
  for (int32_t id = 0; id < tokenizer.size(); ++id) {
    std::string spelled = tokenizer.bytes_of(id);
    if (spelled.empty()) continue;
    if (tokenizer.is_control(id)) {
      controls_.emplace(std::move(spelled), id);
      continue;
    }
    const std::string& bytes = bytes_[id] = std::move(spelled);
    if (bytes.size() == 1) tokens_of_byte_[static_cast<uint8_t>(bytes[0])].push_back(id);

    const bool is_whole = is_whole_characters(bytes);
    const int64_t alone[] = {id};
    first_bytes_[id] = is_whole ? tokenizer.decode(alone, SpecialTokens::kShown) : bytes;
    first.push_back({first_bytes_[id], id});

    const size_t length =
        std::ranges::count_if(bytes, std::not_fn(tokenization::continues_character));
    if (!is_whole || length > kLongestPlainToken || std::ranges::any_of(bytes, needs_escape)) {
      others.push_back({bytes, id});
      continue;
    }
    plain.push_back({bytes, id});
    for (size_t most = length; most <= kLongestPlainToken; ++most)
      masking::set_allowed(plain_up_to_[most], id);
  }

  plain_ = masking::ByteTrie(std::move(plain));
  others_ = masking::ByteTrie(std::move(others));
  if (first_bytes_ == bytes_) {
    first_bytes_ = std::vector<std::string>();
  } else {
    first_ = masking::ByteTrie(std::move(first));
  }
}

std::optional<masking::ByteTrie::Token> TokenTrie::control_token_at(std::string_view text) const {
  std::optional<masking::ByteTrie::Token> longest;
  for (size_t size = 1; size <= text.size(); ++size) {
    const std::string_view start = text.substr(0, size);
    const auto control = controls_.lower_bound(start);
    if (control == controls_.end() || !control->first.starts_with(start)) break;
    if (control->first == start) longest = {start, control->second};
  }
  return longest;
}

}  // namespace troupe::core
