#include "text/grammar/plain_masks.hpp"

#include <algorithm>
#include <functional>

namespace troupe::core::masking {
namespace {

struct ByteRange {
  int first;
  int last;
};

// UTF-8, without the characters that a JSON string must escape.
constexpr ByteRange kContinuation = {0x80, 0xBF};
const std::vector<ByteRange> kPlainCharacters[] = {
    {{' ', '!'}},
    {{'#', '['}},
    {{']', 0x7F}},
    {{0xC2, 0xDF}, kContinuation},
    {{0xE0, 0xE0}, {0xA0, 0xBF}, kContinuation},
    {{0xE1, 0xEC}, kContinuation, kContinuation},
    {{0xED, 0xED}, {0x80, 0x9F}, kContinuation},
    {{0xEE, 0xEF}, kContinuation, kContinuation},
    {{0xF0, 0xF0}, {0x90, 0xBF}, kContinuation, kContinuation},
    {{0xF1, 0xF3}, kContinuation, kContinuation, kContinuation},
    {{0xF4, 0xF4}, {0x80, 0x8F}, kContinuation, kContinuation}};

// Follows each sequence of bytes in those ranges, in runs that lead to the same state.
void follow_bytes(Matcher& matcher, Matcher::State state, std::span<const ByteRange> ranges,
                  PlainMasks::Step& step) {
  if (ranges.empty()) {
    if (step.target != Matcher::kDead && step.target != state) step.has_one_target = false;
    step.target = state;
    return;
  }
  for (int byte = ranges[0].first; byte <= ranges[0].last && step.has_one_target; ++byte) {
    const Matcher::State next = matcher.next(state, byte);
    while (byte < ranges[0].last && matcher.next(state, byte + 1) == next) ++byte;
    step.outline += {static_cast<char>(byte), next == Matcher::kDead ? '-' : '+'};
    if (next == Matcher::kDead) {
      step.allows_all = false;
    } else {
      follow_bytes(matcher, next, ranges.subspan(1), step);
    }
  }
}

}  // namespace

void PlainMasks::allow(Matcher& matcher, Matcher::State state, std::span<uint32_t> mask) {
  const std::optional<size_t> room = room_from(matcher, state);
  const Step& step = step_from(matcher, state);
  if (room && step.allows_all) {
    std::ranges::copy(trie_.plain_up_to_[*room], mask.begin());
  } else if (room && step.outline == outline_) {
    std::ranges::transform(trie_.plain_up_to_[*room], of_outline_, mask.begin(), std::bit_and());
  } else {
    trie_.plain_.allow_readable(matcher, state, mask);
    if (room != TokenTrie::kLongestPlainToken) return;
    outline_ = step.outline;
    of_outline_.assign(mask.begin(), mask.end());
  }
}

const PlainMasks::Step& PlainMasks::step_from(Matcher& matcher, Matcher::State state) {
  if (const auto known = steps_.find(state); known != steps_.end()) return known->second;
  Step step;
  for (const std::vector<ByteRange>& character : kPlainCharacters)
    follow_bytes(matcher, state, character, step);
  return steps_[state] = std::move(step);
}

// How many plain characters may come next, if the same ones are allowed in each place.
std::optional<size_t> PlainMasks::room_from(Matcher& matcher, Matcher::State state) {
  const Step& first = step_from(matcher, state);
  for (size_t room = 0; room < TokenTrie::kLongestPlainToken; ++room) {
    const Step& step = step_from(matcher, state);
    if (step.target == Matcher::kDead) return room;
    const bool is_alike = first.allows_all ? step.allows_all : step.outline == first.outline;
    if (!step.has_one_target || !is_alike) return std::nullopt;
    state = step.target;
  }
  return TokenTrie::kLongestPlainToken;
}

}  // namespace troupe::core::masking
