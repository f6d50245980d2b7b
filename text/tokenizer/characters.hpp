#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// UTF-8, a character at a time. Only the last three functions take bytes that may not be UTF-8.
namespace troupe::core::tokenization {

constexpr std::string_view kReplacementCharacter = "\uFFFD";
// How SentencePiece writes a space.
constexpr std::string_view kMetaspace = "▁";

inline bool is_ascii(char byte) {
  return static_cast<uint8_t>(byte) < 0x80;
}

inline bool continues_character(char byte) {
  return (static_cast<uint8_t>(byte) & 0xC0) == 0x80;
}

inline std::string_view first_character(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && continues_character(text[size])) ++size;
  return text.substr(0, size);
}

inline std::string_view last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && continues_character(text[start])) --start;
  return text.substr(start);
}

int32_t code_point_of(std::string_view character);
void append_code_point(std::string& text, int32_t code_point);

template <class Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    visit(character);
    text.remove_prefix(character.size());
  }
}

enum class Spaces { kNone, kAscii, kUnicode };

// How many bytes of such white space the text has at that end.
size_t leading_spaces(std::string_view text, Spaces spaces);
size_t trailing_spaces(std::string_view text, Spaces spaces);

std::string replaced(std::string_view text, std::string_view from, std::string_view to);

size_t size_of_valid_start(std::string_view bytes);
// The last bytes, if they begin a character that further ones could finish.
size_t size_of_unfinished_end(std::string_view bytes);
// With U+FFFD for each stray byte and each unfinished character, as Unicode recommends.
std::string repaired(std::string_view bytes);

}  // namespace troupe::core::tokenization
