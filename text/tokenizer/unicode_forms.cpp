// Unicode's normal forms, from utf8proc's steps. Its whole routine sorts a run of marks in
// quadratic time, and is slow on ASCII, which no form changes.

#include <algorithm>
#include <array>
#include <span>

#include <utf8proc.h>

#include "text/tokenizer/characters.hpp"
#include "text/tokenizer/normalizers.hpp"

namespace troupe::core::tokenization {
namespace {

using CodePoints = std::vector<int32_t>;

int combining_class(int32_t code_point) {
  return utf8proc_get_property(code_point)->combining_class;
}

CodePoints decomposed(std::string_view text, bool is_compatible) {
  constexpr size_t kLongestDecomposition = 18;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0));
  CodePoints result;
  for_each_character(text, [&](std::string_view character) {
    std::array<int32_t, kLongestDecomposition> parts{};
    const auto count = utf8proc_decompose_char(code_point_of(character), parts.data(), parts.size(),
                                               options, nullptr);
    result.insert(result.end(), parts.begin(), parts.begin() + count);
  });
  return result;
}

void sort_marks(CodePoints& code_points) {
  for (auto end = code_points.begin(); end != code_points.end();) {
    const auto start = std::find_if(end, code_points.end(), combining_class);
    end = std::find_if_not(start, code_points.end(), combining_class);
    if (end - start > 1) std::ranges::stable_sort(start, end, {}, combining_class);
  }
}

void append_composed(std::span<int32_t> code_points, std::string& text) {
  // utf8proc 2.8 drops this vowel behind a Hangul syllable, so it never sees them together.
  constexpr int32_t kVowelOYae = 0x11A7;
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  while (!code_points.empty()) {
    const std::span run(code_points.begin(),
                        std::find(code_points.begin() + 1, code_points.end(), kVowelOYae));
    const auto count = utf8proc_normalize_utf32(run.data(), run.size(), kOptions);
    for (const int32_t code_point : run.first(count)) append_code_point(text, code_point);
    code_points = code_points.subspan(run.size());
  }
}

void append_in_form(std::string_view text, UnicodeForm form, std::string& result) {
  CodePoints code_points =
      decomposed(text, form == UnicodeForm::kNfkc || form == UnicodeForm::kNfkd);
  sort_marks(code_points);
  if (form == UnicodeForm::kNfc || form == UnicodeForm::kNfkc)
    return append_composed(code_points, result);
  for (const int32_t code_point : code_points) append_code_point(result, code_point);
}

}  // namespace

Normalizer to_unicode_form(UnicodeForm form) {
  return [form](std::string_view text, Ends) {
    std::string result;
    for (auto done = text.begin(); done != text.end();) {
      auto start = std::find_if_not(done, text.end(), is_ascii);
      const auto end = std::find_if(start, text.end(), is_ascii);
      // The letter before may take an accent.
      if (start != done) --start;
      result.append(done, start);
      append_in_form({start, end}, form, result);
      done = end;
    }
    return result;
  };
}

}  // namespace troupe::core::tokenization
