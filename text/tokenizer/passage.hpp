#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "text/marked_text.hpp"

namespace troupe::core::tokenization {

// A view of some text, with who wrote each of its bytes.
struct Passage {
  std::string_view text;
  std::span<const Trust> trust;  // empty if all of it is trusted
  bool starts_text = true;

  Passage part(size_t start, size_t size) const {
    return {text.substr(start, size), trust.empty() ? trust : trust.subspan(start, size),
            starts_text && start == 0};
  }

  bool is_trusted() const { return std::ranges::find(trust, Trust::kPlain) == trust.end(); }
};

// What a passage views.
struct PassageBuffer {
  std::string text;
  std::vector<Trust> trust;

  void append(std::string_view piece, Trust its_trust) {
    text += piece;
    trust.resize(text.size(), its_trust);
  }
};

}  // namespace troupe::core::tokenization
