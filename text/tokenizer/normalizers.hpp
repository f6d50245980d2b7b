#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/regex.hpp"

// The steps that rewrite a text before it is split into words.
namespace troupe::core::tokenization {

// Which ends of a text a piece of it has.
struct Ends {
  bool has_start = true;
  bool has_end = true;
};

using Normalizer = std::function<std::string(std::string_view, Ends)>;

std::string normalize(std::span<const Normalizer> steps, std::string_view text, Ends ends = {});

enum class UnicodeForm { kNfc, kNfd, kNfkc, kNfkd };

Normalizer to_unicode_form(UnicodeForm form);
// SentencePiece's table of replacements, in its binary form.
Normalizer replace_by_table(std::string_view table);
Normalizer replace_text(std::string from, std::string to);
Normalizer replace_matches(Regex pattern, std::string to);
Normalizer to_lowercase();
Normalizer prepend(std::string prefix);
Normalizer strip_spaces(bool at_start, bool at_end);

struct BertNormalization {
  bool cleans = true;
  bool sets_chinese_apart = true;
  bool strips_accents = true;
  bool lowers_case = true;
};

std::vector<Normalizer> bert_normalizers(const BertNormalization& options);

}  // namespace troupe::core::tokenization
