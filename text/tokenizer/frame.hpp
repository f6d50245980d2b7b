#pragma once

#include <optional>
#include <vector>

#include "text/tokenizer/vocabulary.hpp"

namespace troupe::core::tokenization {

// One of the things that a model's input is put together from: a fixed token, or a text's tokens.
struct FramePart {
  enum class Kind { kToken, kFirstText, kSecondText };

  Kind kind = Kind::kToken;
  TokenId id = 0;
  int64_t type_id = 0;
};

using Frame = std::vector<FramePart>;

// What tokenizer.json calls the post-processor.
struct Frames {
  Frame single;
  Frame pair;
};

// Each text stands between these, where they are given.
inline Frames frames_between(std::optional<TokenId> begin, std::optional<TokenId> end) {
  const auto append = [&](Frame& frame, FramePart::Kind text, int64_t type_id) {
    if (begin) frame.push_back({.id = *begin, .type_id = type_id});
    frame.push_back({.kind = text, .type_id = type_id});
    if (end) frame.push_back({.id = *end, .type_id = type_id});
  };
  Frames frames;
  append(frames.single, FramePart::Kind::kFirstText, 0);
  frames.pair = frames.single;
  append(frames.pair, FramePart::Kind::kSecondText, 1);
  return frames;
}

}  // namespace troupe::core::tokenization
