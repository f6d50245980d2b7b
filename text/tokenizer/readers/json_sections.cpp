#include "text/tokenizer/readers/json_sections.hpp"

namespace troupe::core::tokenization {
namespace {

// Pre-tokenizers call each other, so their number is a depth of the stack.
constexpr size_t kMostSteps = 64;

void collect_steps(JsonValue section, std::string_view list, std::vector<JsonValue>& steps) {
  if (section["type"].string() != "Sequence") return steps.push_back(section);
  section[list].for_each_item([&](JsonValue step) { collect_steps(step, list, steps); });
}

}  // namespace

void for_each_step(JsonValue section, std::string_view list,
                   FunctionRef<void(std::string_view, JsonValue)> visit) {
  std::vector<JsonValue> steps;
  collect_steps(section, list, steps);
  if (steps.size() > kMostSteps) throw ModelError("it has over {} {}", kMostSteps, list);
  for (const JsonValue step : steps) visit(step["type"].string(), step);
}

Metaspace read_metaspace(JsonValue step) {
  Metaspace metaspace{.replacement = std::string(step["replacement"].string()),
                      .splits = step.flag("split", true)};
  const std::string& replacement = metaspace.replacement;
  if (replacement.empty() || replacement == " " || first_character(replacement) != replacement)
    throw unsupported("Metaspace replacement", replacement);

  const std::string_view scheme =
      step.string_or("prepend_scheme", step.flag("add_prefix_space", true) ? "always" : "never");
  if (scheme == "always") {
    metaspace.prefixed_words = PrefixedWords::kAll;
  } else if (scheme == "first") {
    metaspace.prefixed_words = PrefixedWords::kFirst;
  } else if (scheme != "never") {
    throw unsupported("prepend_scheme", scheme);
  }
  return metaspace;
}

}  // namespace troupe::core::tokenization
