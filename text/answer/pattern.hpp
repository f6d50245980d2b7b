#pragma once

#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace troupe::core::answer {

// A regular expression over bytes, for the start of a text whose end may still be to come.
class Pattern {
 public:
  enum class Verdict { kNo, kYes, kUndecided };

  struct Match {
    Verdict verdict = Verdict::kNo;
    std::string_view text;
    std::string_view group;  // the first, if it has one
  };

  // This one matches nothing.
  Pattern() = default;
  explicit Pattern(const std::string& expression);

  // While the text `may_go_on`, the verdict is one that no continuation could change.
  Match match(std::string_view text, bool may_go_on) const;
  // Whether the expression spells out this token.
  bool mentions(std::string_view token) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  std::string without_escapes_;
};

}  // namespace troupe::core::answer
