#include "generation/steps/token_sequence.hpp"

#include "graph/page_table.hpp"

namespace troupe::core {

// The hash cannot be forged, so nobody's prompt can be made to find the pages of another's.
PrefixHashes TokenSequence::hashes_up_to(int64_t count) {
  struct Link {
    PrefixHash before;
    int64_t regime;
    int64_t tokens[kPageTokens];
  };
  const size_t full_pages = count / kPageTokens;
  while (hashes.size() < full_pages) {
    Link link = {hashes.empty() ? PrefixHash() : hashes.back(), regime};
    std::copy_n(&tokens[hashes.size() * kPageTokens], kPageTokens, link.tokens);
    hashes.push_back(PrefixHash::of(std::as_bytes(std::span(&link, 1))));
  }
  return std::span(hashes).first(full_pages);
}

}  // namespace troupe::core
