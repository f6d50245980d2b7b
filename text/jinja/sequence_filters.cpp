#include <algorithm>

#include "base/error.hpp"
#include "text/jinja/access.hpp"
#include "text/jinja/builtins.hpp"
#include "text/jinja/operators.hpp"
#include "text/jinja/printing.hpp"
#include "text/jinja/strings.hpp"

namespace troupe::core::jinja {
namespace {

Value generator_of(Values elements) {
  return {std::move(elements), SequenceKind::kGenerator};
}

// An element, and what it is sorted or told apart by.
struct Keyed {
  Value element;
  Value key;
};

BudgetedVector<Keyed> with_keys(const Values& elements, const Value& path,
                                const Value& heeds_case) {
  BudgetedVector<Keyed> result;
  for (const Value& element : elements) {
    const Value key = item_at_path(element, path);
    result.push_back(
        {element, key.is<Text>() && !heeds_case.is_true() ? lower_case(key.text()) : key});
  }
  return result;
}

// Equal keys are not compared, so that they may be of a kind that has no order.
bool comes_before(const Keyed& first, const Keyed& second) {
  if (are_equal(first.key, second.key)) return false;
  const std::partial_ordering order = compare(first.key, second.key);
  if (order == std::partial_ordering::unordered) throw ModelError("NaN cannot be sorted");
  return is_lt(order);
}

Value sorted(BudgetedVector<Keyed> keyed, const Value& is_reversed) {
  std::ranges::stable_sort(keyed, [&](const Keyed& first, const Keyed& second) {
    return is_reversed.is_true() ? comes_before(second, first) : comes_before(first, second);
  });
  Values elements;
  for (Keyed& each : keyed) elements.push_back(std::move(each.element));
  return elements;
}

Value sort_filter(const Value& subject, const Arguments& arguments) {
  const auto [is_reversed, heeds_case, path] =
      arguments.bind({{"reverse", false}, {"case_sensitive", false}, {"attribute", None()}});
  if (path.is<Text>() && path.text().find(",") != Text::kEnd)
    throw ModelError("sorting by several attributes is not implemented");
  return sorted(with_keys(subject.elements(), path, heeds_case), is_reversed);
}

Value dictsort_filter(const Value& subject, const Arguments& arguments) {
  const auto [heeds_case, by, is_reversed] =
      arguments.bind({{"case_sensitive", false}, {"by", trusted("key")}, {"reverse", false}});
  if (!by.is_text("key") && !by.is_text("value"))
    throw ModelError(R"(dictsort sorts by "key" or by "value")");
  const Integer place = by.is_text("key") ? 0 : 1;
  return sorted(with_keys(items_of(subject.dict()), place, heeds_case), is_reversed);
}

template <bool kIsLargest>
Value extreme_filter(const Value& subject, const Arguments& arguments) {
  const auto [heeds_case, path] =
      arguments.bind({{"case_sensitive", false}, {"attribute", None()}});
  const BudgetedVector<Keyed> keyed = with_keys(subject.elements(), path, heeds_case);
  if (keyed.empty()) return {};
  return (kIsLargest ? std::ranges::max(keyed, comes_before)
                     : std::ranges::min(keyed, comes_before))
      .element;
}

Value unique_filter(const Value& subject, const Arguments& arguments) {
  const auto [heeds_case, path] =
      arguments.bind({{"case_sensitive", false}, {"attribute", None()}});
  Dict seen;
  Values firsts;
  for (const auto& [element, key] : with_keys(subject.elements(), path, heeds_case)) {
    if (seen.find(key) == nullptr) firsts.push_back(element);
    seen.set(key, true);
  }
  return generator_of(std::move(firsts));
}

Value length_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return Integer{subject.length()};
}

Value list_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return subject.elements();
}

Value items_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return generator_of(subject.is<Undefined>() ? Values() : items_of(subject.dict()));
}

Value first_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  if (subject.is(SequenceKind::kGenerator)) {
    const Sequence& generator = *subject.get_if<Sequence>();
    return generator.used < generator.elements.size() ? generator.elements[generator.used++]
                                                      : Value();
  }
  return item_of(subject.is<Text>() ? subject : subject.elements(), Integer{0});
}

Value last_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  if (subject.length() == 0) return {};
  return item_of(subject.is<Text>() ? subject : subject.elements(), Integer{-1});
}

Value reverse_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  if (subject.is<Text>()) return reversed(subject.text());
  Values elements = subject.elements();
  std::ranges::reverse(elements);
  return subject.is(SequenceKind::kGenerator) ? elements : generator_of(elements);
}

Value join_filter(const Value& subject, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind({{"d", Text()}, {"attribute", None()}});
  const Values elements = subject.elements();
  Text joined;
  for (const Value& element : elements) {
    if (&element != &elements.front()) print(joined, separator);
    print(joined, item_at_path(element, path));
  }
  return joined;
}

Value sum_filter(const Value& subject, const Arguments& arguments) {
  const auto [path, start] = arguments.bind({{"attribute", None()}, {"start", Integer{0}}});
  Value sum = start;
  for (const Value& element : subject.elements()) sum = add(sum, item_at_path(element, path));
  return sum;
}

// Jinja takes anything false for empty here.
Values elements_if_true(const Value& subject) {
  return subject.is_true() ? subject.elements() : Values();
}

Value map_filter(const Value& subject, const Arguments& arguments) {
  Values results;
  for (const Value& element : elements_if_true(subject)) {
    if (arguments.positional.empty()) {
      const auto [path, fallback] = arguments.bind({{"attribute"}, {"default", None()}});
      const Value item = item_at_path(element, path);
      results.push_back(item.is<Undefined>() && !fallback.is<None>() ? fallback : item);
    } else {
      // A string's characters are strings, so only this bounds map("map", "map", ...).
      if (arguments.positional.size() > Value::kMostDepth)
        throw LimitError("map has more than {} arguments", Value::kMostDepth);
      const std::string_view filter = arguments.positional[0].text().bytes();
      results.push_back(apply_filter(filter, element, arguments.after(1)));
    }
  }
  return generator_of(std::move(results));
}

// The arguments are the name of a test, or none for truth, and then the test's own.
Value selected(const Value& subject, const Value& path, const Arguments& arguments, bool wanted) {
  const Arguments of_test = arguments.after(1);
  Values kept;
  for (const Value& element : elements_if_true(subject)) {
    const Value item = item_at_path(element, path);
    const bool passes = arguments.positional.empty()
                            ? item.is_true()
                            : passes_test(arguments.positional[0].text().bytes(), item, of_test);
    if (passes == wanted) kept.push_back(element);
  }
  return generator_of(std::move(kept));
}

template <bool kWanted>
Value select_filter(const Value& subject, const Arguments& arguments) {
  return selected(subject, None(), arguments, kWanted);
}

template <bool kWanted>
Value selectattr_filter(const Value& subject, const Arguments& arguments) {
  if (arguments.positional.empty()) throw ModelError("a call lacks the name of an attribute");
  return selected(subject, arguments.positional[0], arguments.after(1), kWanted);
}

}  // namespace

const Builtins& sequence_filters() {
  static const Builtins kFilters = {{"count", length_filter},
                                    {"dictsort", dictsort_filter},
                                    {"first", first_filter},
                                    {"items", items_filter},
                                    {"join", join_filter},
                                    {"last", last_filter},
                                    {"length", length_filter},
                                    {"list", list_filter},
                                    {"map", map_filter},
                                    {"max", extreme_filter<true>},
                                    {"min", extreme_filter<false>},
                                    {"reject", select_filter<false>},
                                    {"rejectattr", selectattr_filter<false>},
                                    {"reverse", reverse_filter},
                                    {"select", select_filter<true>},
                                    {"selectattr", selectattr_filter<true>},
                                    {"sort", sort_filter},
                                    {"sum", sum_filter},
                                    {"unique", unique_filter}};
  return kFilters;
}

}  // namespace troupe::core::jinja
