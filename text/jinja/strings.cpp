#include "text/jinja/strings.hpp"

#include <algorithm>

#include <utf8proc.h>

#include "base/error.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {

using tokenization::code_point_of;
using tokenization::continues_character;
using tokenization::first_character;
using tokenization::last_character;

namespace {

using CharacterTest = FunctionRef<bool(std::string_view)>;

std::string_view without_leading(std::string_view bytes, CharacterTest is_dropped) {
  while (!bytes.empty() && is_dropped(first_character(bytes))) {
    Budget::spend();
    bytes.remove_prefix(first_character(bytes).size());
  }
  return bytes;
}

std::string_view without_trailing(std::string_view bytes, CharacterTest is_dropped) {
  while (!bytes.empty() && is_dropped(last_character(bytes))) {
    Budget::spend();
    bytes.remove_suffix(last_character(bytes).size());
  }
  return bytes;
}

// The first place from `start` on whose character fails the test.
size_t end_of_run(const Text& text, size_t start, CharacterTest belongs) {
  return text.size() - without_leading(text.bytes().substr(start), belongs).size();
}

bool is_no_space(std::string_view character) {
  return !is_white_space(character);
}

bool is_within_line(std::string_view character) {
  constexpr std::u32string_view kBreaks = U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029";
  return kBreaks.find(code_point_of(character)) == std::u32string_view::npos;
}

Texts split_at_spaces(const Text& text, int64_t most) {
  Texts words;
  for (size_t start = end_of_run(text, 0, &is_white_space); start < text.size();) {
    const size_t end =
        std::ssize(words) == most ? text.size() : end_of_run(text, start, &is_no_space);
    words.push_back(text.part(start, end));
    start = end_of_run(text, end, &is_white_space);
  }
  return words;
}

}  // namespace

bool is_white_space(std::string_view character) {
  constexpr std::u32string_view kControls = U"\t\n\v\f\r\x1c\x1d\x1e\x1f\x85";
  const int32_t code_point = code_point_of(character);
  return kControls.find(code_point) != std::u32string_view::npos ||
         utf8proc_category_string(code_point)[0] == 'Z';
}

std::string_view without_leading_space(std::string_view bytes) {
  return without_leading(bytes, &is_white_space);
}

std::string_view without_trailing_space(std::string_view bytes) {
  return without_trailing(bytes, &is_white_space);
}

size_t count_characters(std::string_view bytes) {
  Budget::spend_on_bytes(bytes.size());
  return bytes.size() - std::ranges::count_if(bytes, continues_character);
}

size_t place_of_character(std::string_view bytes, size_t index) {
  constexpr size_t kBytesWalkedPerStep = 8;
  size_t place = 0;
  for (; index > 0 && place < bytes.size(); --index)
    place += first_character(bytes.substr(place)).size();
  Budget::spend(place / kBytesWalkedPerStep);
  return place;
}

Text reversed(const Text& text) {
  Text result;
  for (size_t end = text.size(); end > 0;) {
    const size_t start = end - last_character(text.bytes().substr(0, end)).size();
    result.append(text, start, end);
    end = start;
  }
  return result;
}

Text respelled(const Text& text, FunctionRef<std::string(int32_t)> spell) {
  Budget::spend(text.size());
  Text result;
  size_t copied = 0;
  for (size_t place = 0, next = 0; place < text.size(); place = next) {
    const std::string_view character = first_character(text.bytes().substr(place));
    next = place + character.size();
    const std::string spelling = spell(code_point_of(character));
    if (spelling.empty()) continue;
    result.append(text, copied, place);
    result.append(spelling, text.trust_at(place));
    copied = next;
  }
  result.append(text, copied);
  return result;
}

Text html_escaped(const Text& text) {
  return respelled(text, [](int32_t code_point) -> std::string {
    if (code_point == '&') return "&amp;";
    if (code_point == '<') return "&lt;";
    if (code_point == '>') return "&gt;";
    return code_point == '\'' || code_point == '"' ? fmt::format("&#{};", code_point) : "";
  });
}

Text stripped(const Text& text, Ends ends, const Text* characters) {
  const auto is_dropped = [&](std::string_view character) {
    return characters == nullptr ? is_white_space(character)
                                 : characters->find(character) != Text::kEnd;
  };
  const size_t start = ends == Ends::kRight ? 0 : end_of_run(text, 0, is_dropped);
  if (ends == Ends::kLeft) return text.part(start);
  return text.part(start, start + without_trailing(text.bytes().substr(start), is_dropped).size());
}

Texts split(const Text& text, const Text* separator, int64_t most) {
  if (separator == nullptr) return split_at_spaces(text, most);
  if (separator->empty()) throw ModelError("a string cannot be split at an empty separator");
  Texts parts;
  for (size_t start = 0;;) {
    const size_t end =
        std::ssize(parts) == most ? Text::kEnd : text.find(separator->bytes(), start);
    parts.push_back(text.part(start, end));
    if (end == Text::kEnd) return parts;
    start = end + separator->size();
  }
}

Texts split_lines(const Text& text) {
  Texts lines;
  for (size_t start = 0; start < text.size();) {
    const size_t end = end_of_run(text, start, &is_within_line);
    lines.push_back(text.part(start, end));
    const std::string_view rest = text.bytes().substr(end);
    start = end + (rest.starts_with("\r\n") ? 2 : first_character(rest).size());
  }
  return lines;
}

Text replaced(const Text& text, const Text& from, const Text& to, int64_t most) {
  Text result;
  size_t copied = 0;
  for (size_t start = 0; most != 0 && start <= text.size(); most -= most > 0 ? 1 : 0) {
    const size_t found = text.find(from.bytes(), start);
    if (found == Text::kEnd) break;
    result.append(text, copied, found);
    result.append(to);
    start = copied = found + from.size();
    // An empty string is found once before each character, and once at the end.
    if (from.empty())
      start += std::max<size_t>(first_character(text.bytes().substr(found)).size(), 1);
  }
  result.append(text, copied);
  return result;
}

}  // namespace troupe::core::jinja
