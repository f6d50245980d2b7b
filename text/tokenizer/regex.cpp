#include "text/tokenizer/regex.hpp"

#include <algorithm>
#include <cctype>
#include <new>
#include <optional>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::tokenization {
namespace {

// Published patterns go over a word a few times. One that needs far more steps never ends.
constexpr size_t kStepsForAnyText = 10'000;
constexpr size_t kStepsForEachByte = 32;

std::string pcre2_message(int code) {
  PCRE2_UCHAR message[256];
  pcre2_get_error_message(code, message, sizeof(message));
  return reinterpret_cast<const char*>(message);
}

std::string in_pcre2_syntax(std::string_view pattern) {
  std::string result;
  bool is_in_class = false;
  while (!pattern.empty()) {
    const bool is_escape = pattern.starts_with('\\') && pattern.size() > 1;
    const std::string_view next = pattern.substr(0, is_escape ? 2 : 1);
    const bool differs = is_escape ? std::string_view("wWbBhHvVQ").find(next[1]) != next.npos
                                   : is_in_class && (next == "[" || pattern.starts_with("&&"));
    if (differs) throw ModelError("{} is not supported", printable(pattern.substr(0, 2)));
    if (next == "[" || next == "]") is_in_class = next == "[";
    // PCRE2's own \s takes U+180E too.
    result += next == R"(\s)"   ? R"(\p{White_Space})"
              : next == R"(\S)" ? R"(\P{White_Space})"
                                : next;
    pattern.remove_prefix(next.size());
  }
  return result;
}

pcre2_code* compile_pattern(const std::string& pattern) {
  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  size_t offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                                   kOptions, &error, &offset, nullptr);
  if (code == nullptr) throw ModelError("{}", pcre2_message(error));
  // Where this fails, matching interprets the pattern.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  return code;
}

// What PCRE2 writes to while it matches. Each thread has one.
class Matcher {
 public:
  Matcher() {
    if (!data_ || !context_) throw std::bad_alloc();
  }

  std::optional<std::string_view> search(const pcre2_code* code, std::string_view text,
                                         size_t from) {
    const size_t steps = kStepsForAnyText + kStepsForEachByte * (text.size() - from);
    pcre2_set_match_limit(context_.get(), std::min<size_t>(steps, UINT32_MAX));
    const int result = pcre2_match(code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                   from, PCRE2_NO_UTF_CHECK, data_.get(), context_.get());
    if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
    if (result < 0)
      throw LimitError("the tokenizer's pattern fails on this text: {}", pcre2_message(result));
    const size_t* bounds = pcre2_get_ovector_pointer(data_.get());
    return text.substr(bounds[0], bounds[1] - bounds[0]);
  }

 private:
  std::shared_ptr<pcre2_match_data> data_{pcre2_match_data_create(1, nullptr),
                                          pcre2_match_data_free};
  std::shared_ptr<pcre2_match_context> context_{pcre2_match_context_create(nullptr),
                                                pcre2_match_context_free};
};

}  // namespace

Regex::Regex(std::string_view pattern) {
  try {
    code_.reset(compile_pattern(in_pcre2_syntax(pattern)), pcre2_code_free);
  } catch (const Error& error) {
    throw error.within("the pattern " + printable(pattern));
  }
}

Regex Regex::literal(std::string_view text) {
  std::string pattern;
  for (const char byte : text) {
    if (is_ascii(byte) && std::isalnum(byte) == 0) pattern += '\\';
    pattern += byte;
  }
  return Regex(pattern);
}

void Regex::partition(std::string_view text,
                      FunctionRef<void(std::string_view, bool)> visit) const {
  thread_local Matcher matcher;
  size_t visited = 0;
  for (size_t from = 0; from < text.size();) {
    const std::optional<std::string_view> match = matcher.search(code_.get(), text, from);
    if (!match) break;
    const size_t start = match->data() - text.data();
    if (start > visited) visit(text.substr(visited, start - visited), false);
    // An empty match does not count right behind another.
    if (!match->empty() || start > visited || start == 0) visit(*match, true);
    visited = start + match->size();
    from = visited + (match->empty() ? first_character(text.substr(visited)).size() : 0);
  }
  if (visited < text.size()) visit(text.substr(visited), false);
}

}  // namespace troupe::core::tokenization
