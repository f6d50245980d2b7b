#include "text/answer/pattern.hpp"

#include <stdexcept>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "text/tokenizer/characters.hpp"

namespace troupe::core::answer {

Pattern::Pattern(const std::string& expression)
    : without_escapes_(tokenization::replaced(expression, "\\", "")) {
  int error = 0;
  PCRE2_SIZE place = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                            PCRE2_ANCHORED, &error, &place, nullptr),
              pcre2_code_free);
  if (!code_) throw std::logic_error("a bad pattern: " + expression);
}

Pattern::Match Pattern::match(std::string_view text, bool may_go_on) const {
  if (!code_) return {};
  // It holds the 20 KB that PCRE2 would otherwise allocate for each match.
  thread_local const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(2, nullptr), pcre2_match_data_free);
  const int count = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                0, may_go_on ? PCRE2_PARTIAL_HARD : 0, data.get(), nullptr);
  if (count == PCRE2_ERROR_PARTIAL) return {.verdict = Verdict::kUndecided};
  if (count < 0) return {};
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
  return {.verdict = Verdict::kYes,
          .text = text.substr(0, bounds[1]),
          .group = count == 2 ? text.substr(bounds[2], bounds[3] - bounds[2]) : ""};
}

bool Pattern::mentions(std::string_view token) const {
  return without_escapes_.find(token) != std::string::npos;
}

}  // namespace troupe::core::answer
