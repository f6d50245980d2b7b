#include <set>

#include "text/tokenizer/readers/json_sections.hpp"

namespace troupe::core::tokenization {
namespace {

using PreTokenizers = std::vector<PreTokenizer>;

// Unicode's, and all of ASCII's symbols.
constexpr std::string_view kPunctuation = R"(\p{P}!-/:-@\[-`{-~)";

Delimiters read_behavior(std::string_view name) {
  if (name == "Removed") return Delimiters::kRemoved;
  if (name == "Isolated") return Delimiters::kIsolated;
  if (name == "MergedWithPrevious") return Delimiters::kMergedWithPrevious;
  if (name == "MergedWithNext") return Delimiters::kMergedWithNext;
  if (name == "Contiguous") return Delimiters::kContiguous;
  throw unsupported("behavior", name);
}

PreTokenizer keep_matches(std::string_view pattern) {
  return split(Regex(pattern), Delimiters::kRemoved, SplitAt::kGaps);
}

PreTokenizer read_split(JsonValue step) {
  const std::optional<JsonValue> text = step["pattern"].find("String");
  return split(text ? Regex::literal(text->string()) : Regex(step["pattern"]["Regex"].string()),
               read_behavior(step["behavior"].string()),
               step.flag("invert", false) ? SplitAt::kGaps : SplitAt::kMatches);
}

PreTokenizers byte_level_steps(JsonValue step) {
  PreTokenizers steps;
  if (step["add_prefix_space"].boolean()) steps.push_back(ensure_prefix(" ", PrefixedWords::kAll));
  if (step.flag("use_regex", true))
    steps.push_back(split(Regex(kGpt2Pattern), Delimiters::kIsolated));
  steps.push_back(spell_with_byte_letters());
  return steps;
}

PreTokenizers metaspace_steps(const Metaspace& metaspace) {
  const auto& [replacement, prefixed_words, splits] = metaspace;
  PreTokenizers steps = {spell_spaces_as(replacement)};
  if (prefixed_words) steps.push_back(ensure_prefix(replacement, *prefixed_words));
  if (splits) steps.push_back(split(Regex::literal(replacement), Delimiters::kMergedWithNext));
  return steps;
}

PreTokenizers pre_tokenizers_of(std::string_view type, JsonValue step) {
  if (type == "Split") return {read_split(step)};
  if (type == "ByteLevel") return byte_level_steps(step);
  if (type == "Metaspace") return metaspace_steps(read_metaspace(step));
  if (type == "WhitespaceSplit") return {keep_matches(R"(\S+)")};
  if (type == "Whitespace")
    return {keep_matches(fmt::format(R"([{0}]+|[^{0}\s]+)", kWordCharacters))};
  if (type == "BertPreTokenizer")
    return {keep_matches(fmt::format(R"([{0}]|[^{0}\s]+)", kPunctuation))};
  if (type == "Punctuation")
    return {split(Regex(fmt::format("[{}]", kPunctuation)),
                  read_behavior(step.string_or("behavior", "Isolated")))};
  if (type == "Digits")
    return {split(Regex(step["individual_digits"].boolean() ? R"(\p{N})" : R"(\p{N}+)"),
                  Delimiters::kIsolated)};
  throw unsupported("pre-tokenizer", type);
}

}  // namespace

void read_pre_tokenizer(JsonValue section, Parts& parts) {
  std::set<std::string_view> types;
  for_each_step(section, "pretokenizers", [&](std::string_view type, JsonValue step) {
    // Each of these can double the text.
    if (!types.insert(type).second && (type == "ByteLevel" || type == "Metaspace"))
      throw unsupported("second pre-tokenizer", type);
    std::ranges::move(pre_tokenizers_of(type, step), std::back_inserter(parts.pre_tokenizers));
  });
}

}  // namespace troupe::core::tokenization
