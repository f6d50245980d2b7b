#include "text/grammar/json_places.hpp"

#include "base/strings.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::masking {
namespace {

constexpr int kDeepestSchema = 128;
constexpr size_t kMostJsonValues = 100'000;

std::string pointer_step(std::string_view key) {
  return "/" + tokenization::replaced(tokenization::replaced(key, "~", "~0"), "/", "~1");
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
