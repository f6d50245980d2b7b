#pragma once

#include <optional>
#include <string>
#include <string_view>

// The two ways in which a vocabulary, which is text, spells bytes.
namespace troupe::core::tokenization {

// GPT-2's byte level has a printable letter for each byte, such as Ġ for a space.
std::string to_byte_letters(std::string_view bytes);
// Nothing if the token has some other character.
std::optional<std::string> from_byte_letters(std::string_view token);

// SentencePiece falls back on a token for each byte, such as <0x0A>.
std::string to_byte_token(char byte);
std::optional<char> from_byte_token(std::string_view token);

}  // namespace troupe::core::tokenization
