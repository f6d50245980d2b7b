#include "tests/generation/toy_decoder.hpp"

#include "graph/page_table.hpp"

namespace troupe::core {
namespace {

uint64_t mixed(uint64_t a, uint64_t b) {
  const uint64_t product = (a ^ a >> 31) * 0x9E3779B97F4A7C15 + b + 1;
  return (product ^ product >> 29) * 0xBF58476D1CE4E5B9;
}

uint64_t embedded(int64_t token, int64_t position, int64_t regime) {
  return mixed(mixed(token, position), regime);
}

int64_t first_seen(const PoolKind& kind, int64_t position) {
  return kind.window == 0 ? 0 : std::max<int64_t>(position + 1 - kind.window, 0);
}

int64_t token_for(uint64_t row) {
  return static_cast<int64_t>((row >> 40) % ToyDecoder::kVocabulary);
}

}  // namespace

std::vector<int64_t> ToyDecoder::run(const Step& step) {
  std::vector<Rows> all;
  for (const Step::Part& part : step.parts) {
    Rows& rows = all.emplace_back();
    for (int64_t i = 0; i < part.rows(); ++i)
      rows.push_back(embedded(part.tokens[i], part.first_position + i, part.regime));
  }
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const bool is_recurrent = layers_[layer].is_recurrent;
    for (size_t index = 0; index < all.size() && !is_recurrent; ++index)
      for (int64_t i = 0; i < step.parts[index].rows(); ++i)
        entry(layer, step.parts[index], step.parts[index].first_position + i) = all[index][i];
    // The sequences of a step may be taken in any order.
    for (size_t index = all.size(); index-- > 0;)
      (this->*(is_recurrent ? &ToyDecoder::recur : &ToyDecoder::attend))(layer, step.parts[index],
                                                                         all[index]);
  }

  std::vector<int64_t> tokens;
  for (size_t index = 0; index < all.size(); ++index)
    for (const uint64_t row : std::span(all[index]).last(step.parts[index].kept))
      tokens.push_back(token_for(row));
  return tokens;
}

uint64_t& ToyDecoder::entry(size_t layer, const Step::Part& part, int64_t position) {
  const PagedSequence sequence = {0, part.rows(), part.first_position, part.pages[layer]};
  const int32_t page = part.pages[layer].at(position / kPageTokens - sequence.first_page());
  return pages_[layer][page][position % kPageTokens];
}

void ToyDecoder::attend(size_t layer, const Step::Part& part, Rows& rows) {
  int64_t first = first_seen(layers_[layer], part.first_position);
  int64_t end = first;
  uint64_t sum = 0;
  for (int64_t i = 0; i < part.rows(); ++i) {
    while (end <= part.first_position + i) sum += entry(layer, part, end++);
    while (first < first_seen(layers_[layer], end - 1)) sum -= entry(layer, part, first++);
    rows[i] = mixed(rows[i], sum);
  }
}

void ToyDecoder::recur(size_t layer, const Step::Part& part, Rows& rows) {
  const int32_t read = part.pages[layer].at(0);
  uint64_t state = read == PagedSequence::kNoSlot ? 0 : pages_[layer].at(read)[0];
  for (uint64_t& row : rows) row = state = mixed(state, row);
  pages_[layer][part.pages[layer].at(1)][0] = state;
}

std::vector<int64_t> ToyDecoder::afresh(const std::vector<int64_t>& tokens, int64_t regime) const {
  Rows rows;
  for (const int64_t token : tokens) rows.push_back(embedded(token, std::ssize(rows), regime));
  for (const PoolKind& kind : layers_) {
    const Rows before = rows;
    uint64_t state = 0;
    for (int64_t at = 0; at < std::ssize(rows); ++at) {
      state = kind.is_recurrent ? mixed(state, before[at]) : state + before[at];
      if (kind.window > 0 && at >= kind.window) state -= before[at - kind.window];
      rows[at] = kind.is_recurrent ? state : mixed(before[at], state);
    }
  }
  std::vector<int64_t> next(rows.size());
  std::ranges::transform(rows, next.begin(), token_for);
  return next;
}

}  // namespace troupe::core
