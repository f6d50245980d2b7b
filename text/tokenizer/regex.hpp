#pragma once

#include <memory>
#include <string_view>

#include "base/function_ref.hpp"

struct pcre2_real_code_8;

namespace troupe::core::tokenization {

// What Unicode takes a word to be made of, for use inside a class.
constexpr std::string_view kWordCharacters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

// A pattern as tokenizer.json writes them, which is Oniguruma's way, compiled by PCRE2.
class Regex {
 public:
  // Refuses what the two libraries would read differently.
  explicit Regex(std::string_view pattern);
  static Regex literal(std::string_view text);

  // Goes through the text in order, and gives each match and each stretch between two of them.
  // Only a match may be empty.
  void partition(std::string_view text,
                 FunctionRef<void(std::string_view part, bool is_match)> visit) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace troupe::core::tokenization
