// The functions of strings.hpp that change the case of letters.

#include <array>

#include <utf8proc.h>

#include "text/jinja/strings.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {

using tokenization::append_code_point;
using tokenization::code_point_of;
using tokenization::first_character;
using tokenization::last_character;

namespace {

enum class Case { kLower, kUpper, kTitle };

// A letter without a capital of its own, such as ß or a ligature, folds to those that have one.
std::u32string letters_of(int32_t letter) {
  std::array<int32_t, 4> folded{};
  const auto count =
      utf8proc_decompose_char(letter, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  if (count < 2 || utf8proc_category(letter) != UTF8PROC_CATEGORY_LL)
    return {static_cast<char32_t>(letter)};
  return {folded.begin(), folded.begin() + count};
}

std::string in_lower_case(std::string_view before, std::string_view letter,
                          std::string_view after) {
  if (letter == "İ") return "i\u0307";
  if (letter == "Σ" && !before.empty() && has_case(last_character(before)) &&
      (after.empty() || !has_case(first_character(after))))
    return "ς";
  std::string spelling;
  append_code_point(spelling, utf8proc_tolower(code_point_of(letter)));
  return spelling;
}

std::string in_capitals(std::string_view letter, Case wanted) {
  std::string spelling;
  for (const int32_t part : letters_of(code_point_of(letter))) {
    if (wanted == Case::kUpper)
      append_code_point(spelling, utf8proc_toupper(part));
    else
      append_code_point(spelling, spelling.empty() ? utf8proc_totitle(part) : part);
  }
  return spelling;
}

Text recased(const Text& text, FunctionRef<Case(std::string_view before)> case_after) {
  Text result;
  for (size_t place = 0; place < text.size();) {
    const std::string_view before = text.bytes().substr(0, place);
    const std::string_view letter = first_character(text.bytes().substr(place));
    const std::string_view after = text.bytes().substr(place + letter.size());
    const Case wanted = case_after(before);
    result.append(
        wanted == Case::kLower ? in_lower_case(before, letter, after) : in_capitals(letter, wanted),
        text.trust_at(place));
    place += letter.size();
  }
  return result;
}

}  // namespace

Text upper_case(const Text& text) {
  return recased(text, [](std::string_view) { return Case::kUpper; });
}

Text lower_case(const Text& text) {
  return recased(text, [](std::string_view) { return Case::kLower; });
}

Text capitalized(const Text& text) {
  return title_case(text, [](std::string_view) { return false; });
}

Text title_case(const Text& text, FunctionRef<bool(std::string_view)> ends_word) {
  return recased(text, [&](std::string_view before) {
    return before.empty() || ends_word(last_character(before)) ? Case::kTitle : Case::kLower;
  });
}

bool has_case(std::string_view character) {
  const utf8proc_category_t category = utf8proc_category(code_point_of(character));
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
         category == UTF8PROC_CATEGORY_LT;
}

}  // namespace troupe::core::jinja
