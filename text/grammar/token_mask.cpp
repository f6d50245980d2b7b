#include "text/grammar/token_mask.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"

namespace troupe::core {
namespace {

using masking::Matcher;

constexpr size_t kMostMasks = 128;
constexpr int64_t kMostTokens = int64_t{1} << 22;

std::vector<const masking::Rule*> rules_under(const masking::Rule& root) {
  std::vector<const masking::Rule*> rules{&root};
  std::unordered_set<const masking::Rule*> seen{&root};
  for (size_t index = 0; index < rules.size(); ++index)
    for (const masking::Rule::State& state : rules[index]->states)
      for (const masking::Rule::Edge& edge : state.edges)
        if (edge.callee && seen.insert(edge.callee).second) rules.push_back(edge.callee);
  return rules;
}

}  // namespace

TokenMasker::TokenMasker(std::shared_ptr<const TokenTrie> trie, Grammar grammar,
                         std::vector<int64_t> stop_ids, Decoded decoded)
    : trie_(std::move(trie)),
      grammar_(std::move(grammar)),
      stop_ids_(std::move(stop_ids)),
      strips_first_(decoded == Decoded::kAlone && !trie_->first_bytes_.empty()),
      matcher_(*grammar_.root(), control_edges()),
      state_(matcher_.start()),
      plain_masks_(*trie_) {
  if (stop_ids_.empty()) throw InputError("a grammar needs a stop token to end with");
  for (const int64_t id : stop_ids_)
    if (id < 0 || id >= kMostTokens) throw InputError("stop id {} is no token", id);
  expect_tokens_for_grammar();
}

std::span<const uint32_t> TokenMasker::allowed() {
  begin_step();
  if (is_first()) return first_mask_ = make_mask();
  if (const auto known = masks_.find(state_); known != masks_.end()) return known->second;
  if (masks_.size() >= kMostMasks) masks_.clear();
  return masks_.emplace(state_, make_mask()).first->second;
}

void TokenMasker::accept(int64_t token) {
  begin_step();
  const State next = is_stop(token) ? Matcher::kDead : after(token);
  if (is_stop(token) ? !may_end() : next == Matcher::kDead)
    throw InputError("the grammar does not allow token {} here", token);
  state_ = next;
  ++accepted_;
}

void TokenMasker::allow_tokens(std::span<const int64_t> made, std::span<uint32_t> mask) {
  while (accepted_ < made.size()) accept(made[accepted_]);
  const std::span<const uint32_t> words = allowed();
  const size_t shared = std::min(words.size(), mask.size());
  std::fill(std::copy_n(words.begin(), shared, mask.begin()), mask.end(), 0);
}

TokenMasker::State TokenMasker::after(int64_t token) {
  if (token < 0 || token >= std::ssize(trie_->bytes_)) return Matcher::kDead;
  if (trie_->bytes_[token].empty()) return matcher_.after_control(state_, token);
  State state = state_;
  for (const char byte : (is_first() ? trie_->first_bytes_ : trie_->bytes_)[token])
    state = matcher_.next(state, byte);
  return state;
}

masking::ControlEdges TokenMasker::control_edges() const {
  masking::ControlEdges edges;
  for (const masking::Rule* rule : rules_under(*grammar_.root())) {
    const std::string_view spelling = rule->spelling;
    for (int32_t start = 0, end = 0; start < std::ssize(spelling); start = end) {
      const auto control = trie_->control_token_at(spelling.substr(start));
      end = start + (control ? control->bytes.size() : 1);
      if (!control || is_stop(control->id)) continue;
      // A marker may start anew after text that only looked like its start.
      const int32_t last = rule->is_marker && start == 0 ? spelling.size() - 1 : start;
      for (int32_t state = start; state <= last; ++state)
        edges[{rule, state}].push_back({control->id, end});
    }
  }
  return edges;
}

// If each state has an edge that a token of one byte can take, no mask is empty.
void TokenMasker::expect_tokens_for_grammar() const {
  const auto can_be_taken = [&](const masking::Rule::Edge& edge) {
    if (edge.callee) return true;
    for (int byte = edge.first; byte <= edge.last; ++byte)
      for (const int64_t token : trie_->tokens_of_byte_[byte])
        if (!is_stop(token)) return true;
    return false;
  };
  for (const masking::Rule* rule : rules_under(*grammar_.root()))
    for (const masking::Rule::State& state : rule->states)
      if (!state.edges.empty() && std::ranges::none_of(state.edges, can_be_taken))
        throw InputError("the grammar needs the byte {:#04x}, for which the tokenizer has no token",
                         state.edges[0].first);
}

bool TokenMasker::is_stop(int64_t token) const {
  return std::ranges::find(stop_ids_, token) != stop_ids_.end();
}

void TokenMasker::begin_step() {
  const int64_t epoch = matcher_.epoch();
  state_ = matcher_.begin_step(state_);
  if (matcher_.epoch() == epoch) return;
  masks_.clear();
  plain_masks_.forget();
}

masking::Mask TokenMasker::make_mask() {
  const int64_t width = std::max(std::ssize(trie_->bytes_), std::ranges::max(stop_ids_) + 1);
  masking::Mask mask(masking::words_for(width));
  if (is_first()) {
    trie_->first_.allow_readable(matcher_, state_, mask);
  } else if (state_ != Matcher::kDead) {
    plain_masks_.allow(matcher_, state_, mask);
    trie_->others_.allow_readable(matcher_, state_, mask);
  }
  for (const int64_t id : matcher_.control_tokens(state_)) masking::set_allowed(mask, id);
  for (const int64_t id : stop_ids_) masking::set_allowed(mask, id, may_end());
  return mask;
}

}  // namespace troupe::core
