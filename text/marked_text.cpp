#include "text/marked_text.hpp"

namespace troupe::core {

void MarkedText::append(std::string_view text, Trust trust) {
  if (text.empty()) return;
  if (pieces_.empty() || pieces_.back().trust != trust) pieces_.push_back({.trust = trust});
  pieces_.back().text += text;
}

std::string MarkedText::joined() const {
  std::string text;
  for (const Piece& piece : pieces_) text += piece.text;
  return text;
}

}  // namespace troupe::core
