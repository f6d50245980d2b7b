#include "text/grammar/json_places.hpp"

#include <charconv>

#include "text/tokenizer/characters.hpp"

namespace troupe::core::masking {
namespace {

constexpr int kDeepestSchema = 128;
constexpr size_t kMostJsonValues = 100'000;

std::string pointer_step(std::string_view key) {
  return "/" + tokenization::replaced(tokenization::replaced(key, "~", "~0"), "/", "~1");
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = text[at];
    if (byte == '%' && at + 2 < text.size() &&
        std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ptr == &text[at + 1] + 2)
      at += 2;
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

}  // namespace

const Json* JsonPlaces::find(std::string_view reference) const {
  const auto found = values_.find(percent_decoded(reference));
  return found == values_.end() ? nullptr : found->second;
}

void JsonPlaces::add(const Json& value, const std::string& place, int depth, Budget& budget) {
  if (depth > kDeepestSchema) throw InputError("the schema nests over {} deep", kDeepestSchema);
  if (places_.size() == kMostJsonValues)
    throw InputError("the schema has over {} JSON values", kMostJsonValues);
  budget.spend(std::ssize(place) / 2);
  places_[&value] = values_.emplace(place, &value).first->first;
  if (!value.is_structured()) return;
  for (const auto& member : value.items())
    add(member.value(), place + pointer_step(member.key()), depth + 1, budget);
}

}  // namespace troupe::core::masking
