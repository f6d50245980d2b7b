#include "text/tokenizer/pre_tokenizers.hpp"

#include "text/tokenizer/byte_spelling.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::tokenization {
namespace {

// Whether a part of a text belongs to the same word as the part before it.
bool joins_previous(Delimiters delimiters, bool previous_is_delimiter, bool is_delimiter) {
  switch (delimiters) {
    case Delimiters::kMergedWithPrevious:
      return is_delimiter && !previous_is_delimiter;
    case Delimiters::kMergedWithNext:
      return previous_is_delimiter && !is_delimiter;
    case Delimiters::kContiguous:
      return is_delimiter == previous_is_delimiter;
    default:
      return false;
  }
}

}  // namespace

void pre_tokenize(std::span<const PreTokenizer> steps, Word word, WordSink sink) {
  if (word.text.empty()) return;
  if (steps.empty()) return sink(word);
  steps.front()(word, [&](Word part) { pre_tokenize(steps.subspan(1), part, sink); });
}

PreTokenizer split(Regex pattern, Delimiters delimiters, SplitAt place) {
  return [pattern = std::move(pattern), delimiters, place](Word whole, WordSink sink) {
    Word word{whole.text.substr(0, 0), whole.starts_text};
    bool previous_is_delimiter = false;
    pattern.partition(whole.text, [&](std::string_view part, bool is_match) {
      const bool is_delimiter = is_match == (place == SplitAt::kMatches);
      if (is_delimiter && delimiters == Delimiters::kRemoved) return;
      if (joins_previous(delimiters, previous_is_delimiter, is_delimiter)) {
        word.text = {word.text.data(), word.text.size() + part.size()};
      } else {
        sink(word);
        word = {part, whole.starts_text && part.data() == whole.text.data()};
      }
      previous_is_delimiter = is_delimiter;
    });
    sink(word);
  };
}

PreTokenizer spell_with_byte_letters() {
  return [](Word word, WordSink sink) { sink({to_byte_letters(word.text), word.starts_text}); };
}

PreTokenizer spell_spaces_as(std::string replacement) {
  return [replacement = std::move(replacement)](Word word, WordSink sink) {
    sink({replaced(word.text, " ", replacement), word.starts_text});
  };
}

PreTokenizer ensure_prefix(std::string prefix, PrefixedWords words) {
  return [prefix = std::move(prefix), words](Word word, WordSink sink) {
    const bool is_meant = words == PrefixedWords::kAll || word.starts_text;
    if (!is_meant || word.text.starts_with(prefix)) return sink(word);
    sink({prefix + std::string(word.text), word.starts_text});
  };
}

}  // namespace troupe::core::tokenization
