#include "text/jinja/text.hpp"

#include <algorithm>
#include <cstring>

namespace troupe::core::jinja {

Trust Text::least_trust() const {
  Budget::spend_on_bytes(size());
  return std::ranges::count(trust_, Trust::kPlain) > 0 ? Trust::kPlain : Trust::kTrusted;
}

void Text::append(std::string_view bytes, Trust trust) {
  Budget::spend();
  bytes_.append(bytes);
  trust_.resize(bytes_.size(), trust);
}

void Text::append(const Text& other, size_t start, size_t end) {
  Budget::spend();
  end = std::min(end, other.size());
  bytes_.append(other.bytes_, start, end - start);
  trust_.insert(trust_.end(), other.trust_.begin() + start, other.trust_.begin() + end);
}

Text Text::part(size_t start, size_t end) const {
  Text result;
  result.append(*this, start, end);
  return result;
}

// Unlike std::string's search, memmem takes linear time whatever it is given.
size_t Text::find(std::string_view wanted, size_t start) const {
  const void* found = memmem(bytes_.data() + start, size() - start, wanted.data(), wanted.size());
  const size_t place = found == nullptr ? kEnd : static_cast<const char*>(found) - bytes_.data();
  Budget::spend_on_bytes(std::min(place, size()) - start + wanted.size());
  return place;
}

MarkedText Text::marked() const {
  MarkedText result;
  for (size_t start = 0, end = 0; start < size(); start = end) {
    while (end < size() && trust_[end] == trust_[start]) ++end;
    result.append(bytes().substr(start, end - start), trust_[start]);
  }
  return result;
}

}  // namespace troupe::core::jinja
