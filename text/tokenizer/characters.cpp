#include "text/tokenizer/characters.hpp"

#include <algorithm>

#include <utf8proc.h>

namespace troupe::core::tokenization {
namespace {

constexpr size_t kLongestCharacter = 4;

bool is_space(std::string_view character, Spaces spaces) {
  constexpr int32_t kNextLine = 0x85;
  const int32_t code_point = code_point_of(character);
  if (code_point == ' ' || (code_point >= '\t' && code_point <= '\r'))
    return spaces != Spaces::kNone;
  if (spaces != Spaces::kUnicode) return false;
  return code_point == kNextLine || utf8proc_category_string(code_point)[0] == 'Z';
}

// How far the first bytes follow the form of a character.
struct CharacterStart {
  size_t size = 0;
  size_t whole_size = 0;  // 0 if no character begins so

  bool is_whole() const { return size == whole_size; }
};

// Table 3-7 of the Unicode standard: the second byte's range rules out surrogates, overlong forms,
// and all beyond U+10FFFF.
CharacterStart character_start(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {1, 0};
  const size_t whole_size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  const uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  const uint8_t second = bytes.size() > 1 ? bytes[1] : 0;
  if (second < lowest || second > highest) return {1, whole_size};
  size_t size = 2;
  while (size < std::min(whole_size, bytes.size()) && continues_character(bytes[size])) ++size;
  return {size, whole_size};
}

}  // namespace

int32_t code_point_of(std::string_view character) {
  if (character.size() == 1) return character[0];
  int32_t code_point = 0;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(character.data()), character.size(),
                   &code_point);
  return code_point;
}

void append_code_point(std::string& text, int32_t code_point) {
  char bytes[kLongestCharacter];
  text.append(bytes, utf8proc_encode_char(code_point, reinterpret_cast<uint8_t*>(bytes)));
}

size_t leading_spaces(std::string_view text, Spaces spaces) {
  std::string_view rest = text;
  while (!rest.empty() && is_space(first_character(rest), spaces))
    rest.remove_prefix(first_character(rest).size());
  return text.size() - rest.size();
}

size_t trailing_spaces(std::string_view text, Spaces spaces) {
  std::string_view rest = text;
  while (!rest.empty() && is_space(last_character(rest), spaces))
    rest.remove_suffix(last_character(rest).size());
  return text.size() - rest.size();
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t found = text.find(from); found != text.npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  result += text;
  return result;
}

size_t size_of_valid_start(std::string_view bytes) {
  size_t size = 0;
  while (size < bytes.size()) {
    const CharacterStart next = character_start(bytes.substr(size));
    if (!next.is_whole()) break;
    size += next.size;
  }
  return size;
}

size_t size_of_unfinished_end(std::string_view bytes) {
  for (size_t size = 1; size < kLongestCharacter && size <= bytes.size(); ++size) {
    const CharacterStart last = character_start(bytes.substr(bytes.size() - size));
    if (last.size == size && last.size < last.whole_size) return size;
  }
  return 0;
}

std::string repaired(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const CharacterStart next = character_start(bytes);
    text += next.is_whole() ? bytes.substr(0, next.size) : kReplacementCharacter;
    bytes.remove_prefix(next.size);
  }
  return text;
}

}  // namespace troupe::core::tokenization
