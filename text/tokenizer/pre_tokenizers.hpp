#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/function_ref.hpp"
#include "text/tokenizer/regex.hpp"

// The steps that split a text into words, and respell those for the vocabulary.
namespace troupe::core::tokenization {

struct Word {
  std::string_view text;
  bool starts_text = false;
};

using WordSink = FunctionRef<void(Word)>;
using PreTokenizer = std::function<void(Word, WordSink)>;

// Gives `sink` the words that are left after all steps. None is empty.
void pre_tokenize(std::span<const PreTokenizer> steps, Word word, WordSink sink);

// What becomes of the delimiters at which a text is split.
enum class Delimiters { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };
// Which parts of the text are those delimiters.
enum class SplitAt { kMatches, kGaps };

PreTokenizer split(Regex pattern, Delimiters delimiters, SplitAt place = SplitAt::kMatches);

constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

PreTokenizer spell_with_byte_letters();
PreTokenizer spell_spaces_as(std::string replacement);

enum class PrefixedWords { kAll, kFirst };

// Puts the prefix before those words that do not start with it.
PreTokenizer ensure_prefix(std::string prefix, PrefixedWords words);

}  // namespace troupe::core::tokenization
