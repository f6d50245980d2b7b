#include "text/grammar/json_schema.hpp"

#include <algorithm>

#include "base/utf32.hpp"
#include "text/grammar/alternatives.hpp"
#include "text/grammar/pattern.hpp"

namespace troupe::core::masking {
namespace {

// A space, or a new line and its indentation: a model that favours white space must still go on.
constexpr std::string_view kWhiteSpace = R"(^( |\n[ \t]{0,40})?$)";

class SchemaRules {
 public:
  SchemaRules(const Json& schema, RuleSet& rules)
      : rules_(rules),
        budget_(rules.budget()),
        document_(read_schemas(schema, budget_)),
        alternatives_(document_, budget_) {}

  const Rule* finished_root() {
    const Rule* root = value({0});
    // The list grows as values inside these are met.
    for (size_t index = 0; index < values_met_.size(); ++index) {
      const auto [schemas, rule] = values_met_[index];
      const int32_t end = rule->add_state();
      rule->states[end].is_end = true;
      for (const Constraints& alternative : alternatives_.of(schemas))
        for (const Rule* choice : choices(alternative, schemas)) rule->add_call(0, end, choice);
    }
    rules_.finish();
    if (!root->matches_something())
      throw InputError("no value fits the schema at {}", printable(deepest_unfit_place()));
    return root;
  }

 private:
  // Filled in later, so that it may contain itself.
  const Rule* value(const AllOf& schemas) {
    Rule*& rule = values_[schemas];
    if (!rule) {
      rule = &rules_.add();
      values_met_.emplace_back(schemas, rule);
    }
    return rule;
  }

  std::vector<const Rule*> choices(const Constraints& constraints, const AllOf& schemas) {
    budget_.spend(size_of(constraints));
    if (constraints.values) return {listed_values(constraints, schemas)};
    const unsigned types = constraints.types;
    std::vector<const Rule*> found;
    if (types & kNull) found.push_back(null_);
    if (types & kBoolean) found.push_back(boolean_);
    if (types & kInteger) found.push_back(number(constraints.number, !(types & kFraction)));
    if (types & kString) found.push_back(string(constraints.string));
    if (types & kArray) found.push_back(array(constraints.array));
    if (types & kObject) found.push_back(object(constraints.object));
    return found;
  }

  // A trie, so that a long list is no slower to follow than a short one.
  const Rule* listed_values(const Constraints& constraints, const AllOf& schemas) {
    if (((constraints.types & kArray) && constraints.array != ArrayConstraints{}) ||
        ((constraints.types & kObject) && constraints.object != ObjectConstraints{}))
      throw schema_error("enum", place_of(schemas),
                         "a listed array or object cannot have other keywords too");
    Rule& rule = rules_.add();
    for (const auto& [key, listed] : *constraints.values) {
      if (!fits_bounds(*listed, constraints)) continue;
      int32_t state = 0;
      for (const uint8_t byte : to_line(*listed)) {
        budget_.spend(Budget::kAllocation);
        const std::vector<Rule::Edge>& edges = rule.states[state].edges;
        const auto edge = std::ranges::find(edges, byte, &Rule::Edge::first);
        const bool is_new = edge == edges.end();
        const int32_t next = is_new ? rule.add_state() : edge->target;
        if (is_new) rule.add_bytes(state, next, byte, byte);
        state = next;
      }
      rule.states[state].is_end = true;
    }
    return &rule;
  }

  bool fits_bounds(const Json& listed, const Constraints& constraints) {
    if (listed.is_number()) return constraints.number.contains(listed.get<long double>());
    if (!listed.is_string()) return true;
    const auto& [length, patterns] = constraints.string;
    const std::u32string text = to_utf32(listed.get_ref<const std::string&>());
    budget_.spend(std::ssize(text) * (1 + std::ssize(patterns)));
    return length.least <= std::ssize(text) && std::ssize(text) <= length.most &&
           std::ranges::all_of(patterns, [&](const Automaton* one) { return one->matches(text); });
  }

  const Rule* number(Interval interval, bool is_integer) {
    const Rule*& rule = numbers_[{interval, is_integer}];
    if (!rule) rule = number_rule(interval, is_integer, rules_, bare_text_);
    return rule;
  }

  const Rule* string(const StringConstraints& constraints) {
    const Rule*& rule = strings_[constraints];
    if (!rule) rule = string_among(Automaton::any_text(), constraints);
    return rule;
  }

  const Rule* string_among(Automaton texts, const StringConstraints& constraints) {
    for (const Automaton* pattern : constraints.patterns)
      texts = texts.intersection(*pattern, budget_);
    Rule* content = quoted_text_.text(texts);
    content->least = constraints.length.least;
    content->most = constraints.length.most;
    return rules_.sequence({quote_, content, quote_});
  }

  const Rule* array(const ArrayConstraints& constraints) {
    // State n has read n items, and the last state any more.
    Rule& items = rules_.add();
    items.least = std::max(constraints.length.least, 1);
    items.most = constraints.length.most;
    const int32_t last = std::max<int32_t>(constraints.first_items.size(), 1);
    items.states.resize(last + 1, {.is_end = true});
    for (int32_t state = 0; state <= last; ++state) {
      const Rule* item = value(constraints.item(state));
      items.add_call(state, std::min(state + 1, last), state == 0 ? item : after_comma(item));
    }
    return enclosed("[", &items, "]", constraints.length.least == 0);
  }

  const Rule* object(const ObjectConstraints& constraints) {
    std::vector<std::string> names = constraints.names;
    for (const std::string& name : constraints.required)
      if (!constraints.properties.contains(name)) names.push_back(name);

    // Before each property there are two states: with no member written yet, and with some.
    Rule& members = rules_.add();
    int32_t with_none = 0;
    int32_t with_some = members.add_state();
    for (const std::string& name : names) {
      const Rule* key = may_be_named(name, constraints) ? rules_.bytes(to_line(name)) : nothing_;
      const Rule* member = rules_.sequence({key, colon_, value(constraints.property(name))});
      const int32_t next_with_none = members.add_state();
      const int32_t next_with_some = members.add_state();
      members.add_call(with_none, next_with_some, member);
      members.add_call(with_some, next_with_some, after_comma(member));
      if (!constraints.required.contains(name)) {
        members.add_call(with_none, next_with_none, empty_);
        members.add_call(with_some, next_with_some, empty_);
      }
      with_none = next_with_none;
      with_some = next_with_some;
    }
    members.states[with_some].is_end = true;

    // Whoever lists properties and says nothing of others does not want a model to invent some.
    const AllOf& others = constraints.other_properties;
    if ((!others.empty() || !constraints.lists_properties) && !alternatives_.of(others).empty()) {
      const Rule* key = other_key(names, constraints.property_names);
      const Rule* member = rules_.sequence({key, colon_, value(others)});
      members.add_call(with_none, with_some, member);
      members.add_call(with_some, with_some, after_comma(member));
    }
    return enclosed("{", &members, "}", constraints.required.empty());
  }

  bool may_be_named(const std::string& name, const ObjectConstraints& constraints) {
    const Json key = name;
    return std::ranges::any_of(alternatives_.of(constraints.property_names),
                               [&](const Constraints& allowed) {
                                 return (allowed.types & kString) && fits_bounds(key, allowed) &&
                                        (!allowed.values || allowed.values->contains(to_line(key)));
                               });
  }

  // None of the names, since a reader would let the second value replace the first.
  const Rule* other_key(const std::vector<std::string>& names, const AllOf& property_names) {
    std::vector<std::u32string> taken(names.size());
    std::ranges::transform(names, taken.begin(), to_utf32);
    const Automaton free = Automaton::one_of(taken, budget_).complement(budget_);

    std::vector<const Rule*> keys;
    for (const Constraints& allowed : alternatives_.of(property_names)) {
      if (!(allowed.types & kString)) continue;
      if (!allowed.values) {
        keys.push_back(names.empty() ? string(allowed.string) : string_among(free, allowed.string));
        continue;
      }
      for (const auto& [text, key] : *allowed.values)
        if (key->is_string() && fits_bounds(*key, allowed) &&
            free.matches(to_utf32(key->get_ref<const std::string&>())))
          keys.push_back(rules_.bytes(text));
    }
    return rules_.one_of(keys);
  }

  const Rule* after_comma(const Rule* rule) { return rules_.sequence({comma_, rule}); }

  const Rule* enclosed(std::string_view open, const Rule* content, std::string_view close,
                       bool may_be_empty) {
    const Rule* filled = rules_.sequence({content, space_});
    return rules_.sequence({rules_.bytes(open), space_,
                            may_be_empty ? rules_.one_of({filled, empty_}) : filled,
                            rules_.bytes(close)});
  }

  const std::string& place_of(const AllOf& schemas) const {
    return document_.schemas[*schemas.begin()].place;
  }

  const std::string& deepest_unfit_place() const {
    const auto unfit = std::find_if(values_met_.rbegin(), values_met_.rend(), [](const auto& met) {
      return !met.second->matches_something();
    });
    return place_of(unfit->first);
  }

  RuleSet& rules_;
  Budget& budget_;
  const SchemaDocument document_;
  Alternatives alternatives_;
  TextRules bare_text_{rules_, TextRules::Form::kUtf8};
  TextRules quoted_text_{rules_, TextRules::Form::kInJsonString};

  const Rule* nothing_ = rules_.one_of({});
  const Rule* empty_ = rules_.bytes("");
  const Rule* space_ = bare_text_.text(automaton_of_pattern(kWhiteSpace, budget_));
  const Rule* comma_ = rules_.sequence({rules_.bytes(","), space_});
  const Rule* colon_ = rules_.sequence({rules_.bytes(":"), space_});
  const Rule* quote_ = rules_.bytes("\"");
  const Rule* null_ = rules_.bytes("null");
  const Rule* boolean_ = rules_.one_of({rules_.bytes("true"), rules_.bytes("false")});

  std::map<AllOf, Rule*> values_;
  std::vector<std::pair<AllOf, Rule*>> values_met_;
  std::map<std::pair<Interval, bool>, const Rule*> numbers_;
  std::map<StringConstraints, const Rule*> strings_;
};

}  // namespace
}  // namespace troupe::core::masking

namespace troupe::core {

Grammar grammar_of_schema(const Json& schema) {
  const auto rules = std::make_shared<masking::RuleSet>();
  return Grammar({rules, masking::SchemaRules(schema, *rules).finished_root()});
}

}  // namespace troupe::core
