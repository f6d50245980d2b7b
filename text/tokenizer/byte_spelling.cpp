#include "text/tokenizer/byte_spelling.hpp"

#include <array>

#include <fmt/core.h>

#include "base/parse_number.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::tokenization {
namespace {

constexpr int kByteCount = 256;

// A byte that Latin-1 prints stands for itself. The others take the code points after it, in order.
struct ByteLetters {
  constexpr ByteLetters() {
    int spare = kByteCount;
    for (int byte = 0; byte < kByteCount; ++byte) {
      const bool is_printed = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      letter_of_byte[byte] = is_printed ? byte : spare++;
      byte_of_letter[letter_of_byte[byte]] = static_cast<char>(byte);
    }
  }

  std::array<int32_t, kByteCount> letter_of_byte{};
  std::array<std::optional<char>, 2 * kByteCount> byte_of_letter{};
};

constexpr ByteLetters kByteLetters;

}  // namespace

std::string to_byte_letters(std::string_view bytes) {
  std::string letters;
  for (const char byte : bytes) {
    const int32_t letter = kByteLetters.letter_of_byte[static_cast<uint8_t>(byte)];
    // In UTF-8, none has more than two bytes.
    if (letter < 0x80) {
      letters += byte;
    } else {
      letters += static_cast<char>(0xC0 | letter >> 6);
      letters += static_cast<char>(0x80 | (letter & 0x3F));
    }
  }
  return letters;
}

std::optional<std::string> from_byte_letters(std::string_view token) {
  std::string bytes;
  for (; !token.empty(); token.remove_prefix(first_character(token).size())) {
    const size_t letter = code_point_of(first_character(token));
    if (letter >= kByteLetters.byte_of_letter.size() || !kByteLetters.byte_of_letter[letter])
      return std::nullopt;
    bytes += *kByteLetters.byte_of_letter[letter];
  }
  return bytes;
}

std::string to_byte_token(char byte) {
  return fmt::format("<0x{:02X}>", static_cast<uint8_t>(byte));
}

std::optional<char> from_byte_token(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  return parse_number<uint8_t>(token.substr(3, 2), 16);
}

}  // namespace troupe::core::tokenization
