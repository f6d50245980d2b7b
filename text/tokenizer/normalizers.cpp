#include "text/tokenizer/normalizers.hpp"

#include <algorithm>

#include <utf8proc.h>

#include "base/error.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::tokenization {
namespace {

// Each step may make a text longer, and a file could chain them until no memory is left.
constexpr size_t kMostGrowth = 64;

void check_growth(size_t size, size_t size_before) {
  if (size > kMostGrowth * (size_before + 1))
    throw LimitError("the tokenizer's normalizer makes a text over {} times as long", kMostGrowth);
}

void check_replacement(std::string_view to) {
  if (to.size() > kMostGrowth) throw ModelError("a replacement has over {} bytes", kMostGrowth);
}

Normalizer space_around_chinese() {
  // The library's ranges, in which 2B920 stands where Unicode's block has 2B820.
  const Regex chinese(R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
                      R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])");
  return [chinese](std::string_view text, Ends) {
    std::string result;
    chinese.partition(text, [&](std::string_view part, bool is_match) {
      const std::string_view space = is_match ? " " : "";
      result.append(space).append(part).append(space);
    });
    return result;
  };
}

}  // namespace

std::string normalize(std::span<const Normalizer> steps, std::string_view text, Ends ends) {
  std::string result(text);
  for (const Normalizer& step : steps) {
    result = step(result, ends);
    check_growth(result.size(), text.size());
  }
  return result;
}

Normalizer replace_text(std::string from, std::string to) {
  if (from.empty()) throw ModelError("replacing an empty string is not supported");
  check_replacement(to);
  return [from = std::move(from), to = std::move(to)](std::string_view text, Ends) {
    return replaced(text, from, to);
  };
}

Normalizer replace_matches(Regex pattern, std::string to) {
  check_replacement(to);
  return [pattern = std::move(pattern), to = std::move(to)](std::string_view text, Ends) {
    std::string result;
    pattern.partition(text, [&](std::string_view part, bool is_match) {
      result += is_match ? std::string_view(to) : part;
    });
    return result;
  };
}

Normalizer to_lowercase() {
  return [](std::string_view text, Ends) {
    std::string result;
    for_each_character(text, [&](std::string_view character) {
      append_code_point(result, utf8proc_tolower(code_point_of(character)));
      // The one letter whose lower case has two code points.
      if (character == "İ") result += "\u0307";
    });
    return result;
  };
}

Normalizer prepend(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view text, Ends ends) {
    return (ends.has_start && !text.empty() ? prefix : "") + std::string(text);
  };
}

Normalizer strip_spaces(bool at_start, bool at_end) {
  return [=](std::string_view text, Ends ends) {
    if (at_start && ends.has_start) text.remove_prefix(leading_spaces(text, Spaces::kUnicode));
    if (at_end && ends.has_end) text.remove_suffix(trailing_spaces(text, Spaces::kUnicode));
    return std::string(text);
  };
}

std::vector<Normalizer> bert_normalizers(const BertNormalization& options) {
  std::vector<Normalizer> steps;
  if (options.cleans) {
    steps.push_back(replace_matches(Regex(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"), ""));
    steps.push_back(replace_matches(Regex(R"([^ \S])"), " "));
  }
  if (options.sets_chinese_apart) steps.push_back(space_around_chinese());
  if (options.strips_accents) {
    steps.push_back(to_unicode_form(UnicodeForm::kNfd));
    steps.push_back(replace_matches(Regex(R"(\p{Mn}+)"), ""));
  }
  if (options.lowers_case) steps.push_back(to_lowercase());
  return steps;
}

}  // namespace troupe::core::tokenization
