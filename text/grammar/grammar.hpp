#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <vector>

namespace troupe::core {

namespace masking {
struct Rule;
}

// A set of UTF-8 texts, never an empty one. Copies share their rules, and many threads may use one
// at once. What cannot be made is an InputError.
class Grammar {
 public:
  static constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

  // Where the text spells a control token whole, only that token can write it.
  static Grammar literal(std::string_view text);
  static Grammar sequence(const std::vector<Grammar>& parts);
  static Grammar one_of(const std::vector<Grammar>& choices);
  static Grammar repeated(const Grammar& part, int64_t least, int64_t most = kUnbounded);
  // Any text, up to and including the first marker. Control tokens that the marker spells whole may
  // write it, and so may ordinary ones.
  static Grammar text_until(std::string_view marker);
  // No control token can write any of it.
  static Grammar any_text();
  static Grammar any_json_object();

  explicit Grammar(std::shared_ptr<const masking::Rule> root) : root_(std::move(root)) {}

  // Whether the whole text is one of the set.
  bool matches(std::string_view text) const;
  const std::shared_ptr<const masking::Rule>& root() const { return root_; }

 private:
  std::shared_ptr<const masking::Rule> root_;
};

}  // namespace troupe::core
