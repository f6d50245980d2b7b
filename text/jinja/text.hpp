#pragma once

#include <string>
#include <string_view>

#include "text/jinja/budget.hpp"
#include "text/marked_text.hpp"

namespace troupe::core::jinja {

// A template's string: UTF-8, of which each byte remembers who wrote it. Places count bytes.
class Text {
 public:
  static constexpr size_t kEnd = std::string_view::npos;

  Text() = default;
  Text(std::string_view bytes, Trust trust) { append(bytes, trust); }

  std::string_view bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  Trust trust_at(size_t place) const { return trust_[place]; }
  Trust least_trust() const;

  void append(std::string_view bytes, Trust trust = Trust::kTrusted);
  void append(const Text& other, size_t start = 0, size_t end = kEnd);
  Text part(size_t start, size_t end = kEnd) const;
  // Gives kEnd if it is not there.
  size_t find(std::string_view wanted, size_t start = 0) const;

  MarkedText marked() const;

 private:
  std::basic_string<char, std::char_traits<char>, Budgeted<char>> bytes_;
  BudgetedVector<Trust> trust_;
};

inline Text trusted(std::string_view bytes) {
  return {bytes, Trust::kTrusted};
}

}  // namespace troupe::core::jinja
