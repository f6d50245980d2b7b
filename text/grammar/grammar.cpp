#include "text/grammar/grammar.hpp"

#include "base/function_ref.hpp"
#include "base/utf32.hpp"
#include "text/grammar/json_schema.hpp"
#include "text/grammar/matcher.hpp"
#include "text/grammar/text_rules.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core {
namespace {

using masking::CharacterSet;
using masking::Rule;
using masking::RuleSet;
using masking::TextRules;

constexpr size_t kLongestMarker = 256;

Grammar grammar_made_by(FunctionRef<const Rule*(RuleSet&)> make_root) {
  const auto rules = std::make_shared<RuleSet>();
  const Rule* root = make_root(*rules);
  rules->finish();
  if (!root->matches_something()) throw InputError("no text fits the grammar");
  return Grammar({rules, root});
}

std::vector<const Rule*> borrowed(const std::vector<Grammar>& grammars, RuleSet& rules) {
  std::vector<const Rule*> roots;
  roots.reserve(grammars.size());
  for (const Grammar& grammar : grammars) roots.push_back(rules.borrow(grammar.root()));
  return roots;
}

void expect_utf8(std::string_view text) {
  if (const size_t valid = tokenization::size_of_valid_start(text); valid < text.size())
    throw InputError("a grammar's text is not UTF-8 at byte {}", valid);
}

// The size of the longest start of the marker with which the text ends.
int32_t overlap(std::string_view text, std::string_view marker) {
  while (!marker.starts_with(text)) text.remove_prefix(1);
  return static_cast<int32_t>(text.size());
}

const Rule* rule_until(std::string_view marker, RuleSet& rules) {
  TextRules texts(rules, TextRules::Form::kUtf8);
  Rule& rule = rules.add();
  rule.spelling = marker;
  rule.is_marker = true;
  rule.states.resize(marker.size() + 1);
  rule.states.back().is_end = true;

  const std::u32string characters = to_utf32(marker);
  const std::set<char32_t> alphabet(characters.begin(), characters.end());
  for (int32_t state = 0; state < std::ssize(marker); ++state) {
    if (tokenization::continues_character(marker[state])) continue;
    CharacterSet advancing;
    for (const char32_t character : alphabet) {
      const std::string read = std::string(marker.substr(0, state)) + to_utf8({&character, 1});
      const int32_t target = overlap(read, marker);
      if (target == 0) continue;
      const CharacterSet single = {{character, character}};
      rule.add_call(state, target, texts.character(single));
      advancing = advancing | single;
    }
    rule.add_call(state, 0, texts.character(~advancing));
  }
  return &rule;
}

}  // namespace

Grammar Grammar::literal(std::string_view text) {
  expect_utf8(text);
  return grammar_made_by([&](RuleSet& rules) {
    Rule* rule = rules.bytes(text);
    rule->spelling = text;
    return rule;
  });
}

Grammar Grammar::sequence(const std::vector<Grammar>& parts) {
  return grammar_made_by([&](RuleSet& rules) { return rules.sequence(borrowed(parts, rules)); });
}

Grammar Grammar::one_of(const std::vector<Grammar>& choices) {
  return grammar_made_by([&](RuleSet& rules) { return rules.one_of(borrowed(choices, rules)); });
}

Grammar Grammar::repeated(const Grammar& part, int64_t least, int64_t most) {
  if (least < 0 || least > most)
    throw InputError("nothing can be repeated from {} to {} times", least, most);
  return grammar_made_by([&](RuleSet& rules) {
    Rule& rule = rules.add();
    rule.states[0].is_end = true;
    rule.add_call(0, 0, rules.borrow(part.root_));
    // Empty matches make up any shortfall, and the matcher does not count them.
    rule.least = part.root_->matches_empty ? 0 : std::min<int64_t>(least, masking::kUnbounded);
    rule.most = std::min<int64_t>(most, masking::kUnbounded);
    return &rule;
  });
}

Grammar Grammar::text_until(std::string_view marker) {
  expect_utf8(marker);
  if (marker.size() > kLongestMarker)
    throw InputError("a marker has {} bytes, and may have {}", marker.size(), kLongestMarker);
  return grammar_made_by([&](RuleSet& rules) { return rule_until(marker, rules); });
}

Grammar Grammar::any_text() {
  return grammar_made_by([](RuleSet& rules) {
    return TextRules(rules, TextRules::Form::kUtf8).text(masking::Automaton::any_text());
  });
}

Grammar Grammar::any_json_object() {
  return grammar_of_schema(Json::object({{"type", "object"}}));
}

bool Grammar::matches(std::string_view text) const {
  masking::Matcher matcher(*root_, {});
  masking::Matcher::State state = matcher.start();
  for (const char byte : text) state = matcher.next(matcher.begin_step(state), byte);
  return matcher.may_end(state);
}

}  // namespace troupe::core
