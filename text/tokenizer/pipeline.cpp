#include "text/tokenizer/pipeline.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "text/tokenizer/byte_spelling.hpp"

namespace troupe::core::tokenization {
namespace {

PassageBuffer normalize_each_piece(std::span<const Normalizer> steps, const Passage& passage) {
  PassageBuffer pieces;
  const std::span<const Trust> trust = passage.trust;
  for (size_t start = 0, end = 0; start < trust.size(); start = end) {
    while (end < trust.size() && trust[end] == trust[start]) ++end;
    const Ends ends{.has_start = start == 0, .has_end = end == trust.size()};
    pieces.append(normalize(steps, passage.text.substr(start, end - start), ends), trust[start]);
  }
  return pieces;
}

}  // namespace

Pipeline::Pipeline(Parts parts) : parts_(std::move(parts)), cache_(*parts_.model) {
  for (AddedToken token : parts_.added_tokens) {
    const bool controls = is_control(token);
    added_.add(token.text, token.id);
    if (token.is_special) specials_.insert(token.id);
    if (controls) controls_.insert(token.id);
    if (token.is_normalized) token.text = normalize(parts_.normalizers, token.text);
    added_as_found_.add(token.text, token.id);
    (token.is_normalized ? after_normalizing_ : before_normalizing_).add(token, controls);
  }
}

TokenIds Pipeline::encode(const Passage& passage) const {
  TokenIds ids;
  const auto append = [&](TokenId id) { ids.push_back(id); };
  before_normalizing_.split(passage, append, [&](const Passage& raw) {
    const bool is_trusted = raw.is_trusted();
    const PassageBuffer buffer = normalized(raw);
    after_normalizing_.split({buffer.text, buffer.trust, raw.starts_text}, append,
                             [&](const Passage& rest) { encode_words(rest, is_trusted, ids); });
  });
  return ids;
}

// Normalizing the whole loses track of who wrote what. Its pieces, one by one, keep that, but miss
// what happens at their edges. So they are used only if plain text has a hand in a control token.
PassageBuffer Pipeline::normalized(const Passage& passage) const {
  PassageBuffer whole{.text = normalize(parts_.normalizers, passage.text)};
  if (passage.is_trusted()) return whole;
  const size_t controls = after_normalizing_.count_control_tokens({whole.text});
  if (controls == 0) return whole;

  PassageBuffer pieces = normalize_each_piece(parts_.normalizers, passage);
  const bool are_all_trusted =
      after_normalizing_.count_control_tokens({pieces.text, pieces.trust}) == controls &&
      after_normalizing_.count_control_tokens({pieces.text}) == controls;
  return are_all_trusted ? whole : pieces;
}

void Pipeline::encode_words(const Passage& passage, bool may_yield_controls, TokenIds& ids) const {
  pre_tokenize(parts_.pre_tokenizers, {passage.text, passage.starts_text}, [&](Word word) {
    while (!word.text.empty()) {
      const std::string_view part = parts_.model->first_part(word.text);
      encode_word(part, may_yield_controls, ids);
      word.text.remove_prefix(part.size());
    }
  });
}

// The model's own vocabulary may have control tokens too, and spell a word with them.
void Pipeline::encode_word(std::string_view word, bool may_yield_controls, TokenIds& ids) const {
  if (word.size() > kLongestWord)
    throw LimitError("the text has a word of over {} bytes", kLongestWord);
  const size_t count_before = ids.size();
  cache_.encode(word, ids);
  const auto is_control_id = [&](TokenId id) { return controls_.contains(id); };
  if (may_yield_controls || std::none_of(ids.begin() + count_before, ids.end(), is_control_id))
    return;
  ids.resize(count_before);
  parts_.model->encode(word, controls_, ids);
}

std::optional<Pipeline::Decoded> Pipeline::decode(int64_t id, bool is_first) const {
  const Decoding& decoding = parts_.decoding;
  const std::optional<std::string_view> added = added_as_found_.token(id);
  const std::optional<std::string_view> token = added ? added : parts_.vocabulary->token(id);
  if (!token) return std::nullopt;

  std::string text(*token);
  if (added && decoding.keeps_added_tokens) return Decoded{text};
  for (const Decoding::Rewrite& rewrite : decoding.rewrites) text = rewrite(text, is_first);
  if (decoding.bytes == Decoding::Bytes::kLetters)
    return Decoded{from_byte_letters(text).value_or(text)};
  if (decoding.bytes == Decoding::Bytes::kFallback)
    if (const std::optional<char> byte = from_byte_token(text))
      return Decoded{.bytes = {*byte}, .is_fallback = true};
  return Decoded{text};
}

std::optional<TokenId> Pipeline::id_of(std::string_view token) const {
  const std::optional<TokenId> added = added_.find(token);
  return added ? added : parts_.vocabulary->find(token);
}

}  // namespace troupe::core::tokenization
