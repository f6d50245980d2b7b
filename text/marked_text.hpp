#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace troupe::core {

// Who wrote a piece of a prompt. Only trusted text can spell a control token.
enum class Trust : char {
  kPlain,    // a message, a tool's description or its result
  kTrusted,  // the chat template
};

// A text in pieces, each of which remembers who wrote it.
class MarkedText {
 public:
  struct Piece {
    std::string text;
    Trust trust = Trust::kPlain;

    bool operator==(const Piece&) const = default;
  };

  MarkedText() = default;
  MarkedText(std::string_view text, Trust trust) { append(text, trust); }

  void append(std::string_view text, Trust trust);

  // None is empty, and neighbours differ in trust.
  const std::vector<Piece>& pieces() const { return pieces_; }
  std::string joined() const;

  bool operator==(const MarkedText&) const = default;

 private:
  std::vector<Piece> pieces_;
};

}  // namespace troupe::core
