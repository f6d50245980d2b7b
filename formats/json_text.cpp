#include "formats/json_text.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/strings.hpp"

namespace troupe::core {

std::string_view json_text_of(std::string_view file) {
  if (file.starts_with("\xFF\xFE") || file.starts_with("\xFE\xFF"))
    throw InputError("it is in UTF-16; save it as UTF-8");
  return without_byte_order_mark(file);
}

std::string with_null_for_non_finite(std::string_view text) {
  constexpr std::string_view kWords[] = {"-Infinity", "Infinity", "NaN"};
  std::string json;
  bool is_quoted = false;
  while (!text.empty()) {
    const auto comes_next = [&](std::string_view word) { return text.starts_with(word); };
    const auto* word = is_quoted ? std::end(kWords) : std::ranges::find_if(kWords, comes_next);
    if (word != std::end(kWords)) {
      json += "null";
      text.remove_prefix(word->size());
      continue;
    }
    if (text.front() == '"') is_quoted = !is_quoted;
    const std::string_view letters = text.substr(0, text.front() == '\\' ? 2 : 1);
    json += letters;
    text.remove_prefix(letters.size());
  }
  return json;
}

}  // namespace troupe::core
