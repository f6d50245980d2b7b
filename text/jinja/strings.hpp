#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/function_ref.hpp"
#include "text/jinja/text.hpp"

// Python's operations on strings. Each character of a result is trusted as the one that it came
// from. A negative `most` means no limit.
namespace troupe::core::jinja {

using Texts = BudgetedVector<Text>;

bool is_white_space(std::string_view character);
std::string_view without_leading_space(std::string_view bytes);
std::string_view without_trailing_space(std::string_view bytes);

size_t count_characters(std::string_view bytes);
// Where the character with this index starts, or else the end.
size_t place_of_character(std::string_view bytes, size_t index);
Text reversed(const Text& text);
// With what `spell` gives in place of each character, unless that is empty.
Text respelled(const Text& text, FunctionRef<std::string(int32_t code_point)> spell);
Text html_escaped(const Text& text);

enum class Ends { kLeft, kRight, kBoth };
// Strips white space if there are no `characters`.
Text stripped(const Text& text, Ends ends, const Text* characters = nullptr);

// Splits at runs of white space if there is no `separator`.
Texts split(const Text& text, const Text* separator, int64_t most);
Texts split_lines(const Text& text);
Text replaced(const Text& text, const Text& from, const Text& to, int64_t most);

Text upper_case(const Text& text);
Text lower_case(const Text& text);
Text capitalized(const Text& text);
// Capitalizes what follows each character that `ends_word` accepts.
Text title_case(const Text& text, FunctionRef<bool(std::string_view character)> ends_word);
bool has_case(std::string_view character);

}  // namespace troupe::core::jinja
