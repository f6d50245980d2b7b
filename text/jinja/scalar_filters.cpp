#include <cmath>

#include "base/error.hpp"
#include "text/jinja/builtins.hpp"
#include "text/jinja/json.hpp"
#include "text/jinja/numbers.hpp"
#include "text/jinja/operators.hpp"
#include "text/jinja/printing.hpp"
#include "text/jinja/strings.hpp"

namespace troupe::core::jinja {
namespace {

template <Text (*kChange)(const Text&)>
Value changing_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return kChange(printed(subject).text());
}

Text as_title(const Text& text) {
  return title_case(text, [](std::string_view character) {
    return is_white_space(character) || character.find_first_of("-({[<") == 0;
  });
}

Value default_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback, for_false] =
      arguments.bind({{"default_value", Text()}, {"boolean", false}});
  return subject.is<Undefined>() || (for_false.is_true() && !subject.is_true()) ? fallback
                                                                                : subject;
}

Value string_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return printed(subject);
}

Value safe_filter(const Value& subject, const Arguments& arguments) {
  return string_filter(subject, arguments).as_markup();
}

Value escape_filter(const Value& subject, const Arguments& arguments) {
  if (subject.is_markup()) return subject;
  return changing_filter<html_escaped>(subject, arguments).as_markup();
}

Value trim_filter(const Value& subject, const Arguments& arguments) {
  const auto [characters] = arguments.bind({{"chars", None()}});
  return stripped(printed(subject).text(), Ends::kBoth, characters.optional_text());
}

Value replace_filter(const Value& subject, const Arguments& arguments) {
  const auto [from, to, most] = arguments.bind({{"old"}, {"new"}, {"count", None()}});
  return replaced(printed(subject).text(), printed(from).text(), printed(to).text(),
                  most.is<None>() ? -1 : most.index());
}

Value format_filter(const Value& subject, const Arguments& arguments) {
  arguments.after(arguments.positional.size()).expect_none();
  return percent_formatted(printed(subject).text(), {arguments.positional, SequenceKind::kTuple});
}

// A string, or a number of spaces.
Text indentation_of(const Value& width) {
  return (width.is<Text>() ? width : multiply(trusted(" "), width)).text();
}

Value indent_filter(const Value& subject, const Arguments& arguments) {
  const auto [width, first, blank] =
      arguments.bind({{"width", Integer{4}}, {"first", false}, {"blank", false}});
  const Text indentation = indentation_of(width);
  const Texts lines = split_lines(add(subject, trusted("\n")).text());
  Text result;
  for (const Text& line : lines) {
    const bool is_first = &line == &lines.front();
    if (!is_first) result.append("\n");
    if (is_first ? first.is_true() : blank.is_true() || !line.empty()) result.append(indentation);
    result.append(line);
  }
  return result;
}

// As transformers defines it, which escapes no HTML.
Value tojson_filter(const Value& subject, const Arguments& arguments) {
  const auto [is_ascii, indent, separators, sorts_keys] = arguments.bind(
      {{"ensure_ascii", false}, {"indent", None()}, {"separators", None()}, {"sort_keys", false}});
  JsonStyle style{.is_ascii = is_ascii.is_true(), .sorts_keys = sorts_keys.is_true()};
  if (!indent.is<None>()) {
    style.indent = indentation_of(indent);
    style.between_items = trusted(",");
  }
  if (!separators.is<None>()) {
    const auto [item, key] = Arguments{separators.elements()}.bind({{"item"}, {"key"}});
    style.between_items = item.text();
    style.after_key = key.text();
  }
  return to_json(subject, style);
}

std::optional<double> as_float(const Value& subject) {
  if (subject.is<Text>()) return parse_float(stripped(subject.text(), Ends::kBoth).bytes());
  if (subject.is_number() || subject.is<Undefined>()) return subject.number();
  return std::nullopt;
}

Value float_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", 0.0}});
  const std::optional<double> number = as_float(subject);
  return number ? Value(*number) : fallback;
}

Value int_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", Integer{0}}});
  if (subject.is_whole()) return subject.whole();
  if (subject.is<Text>())
    if (const auto whole = parse_integer(stripped(subject.text(), Ends::kBoth).bytes()))
      return *whole;
  const std::optional<double> number = as_float(subject);
  return number && std::isfinite(*number) ? Value(truncated(*number)) : fallback;
}

Value abs_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return multiply(subject, Integer{std::signbit(subject.number()) ? -1 : 1});
}

}  // namespace

const Builtins& scalar_filters() {
  static const Builtins kFilters = {{"abs", abs_filter},
                                    {"capitalize", changing_filter<capitalized>},
                                    {"d", default_filter},
                                    {"default", default_filter},
                                    {"e", escape_filter},
                                    {"escape", escape_filter},
                                    {"float", float_filter},
                                    {"format", format_filter},
                                    {"indent", indent_filter},
                                    {"int", int_filter},
                                    {"lower", changing_filter<lower_case>},
                                    {"replace", replace_filter},
                                    {"safe", safe_filter},
                                    {"string", string_filter},
                                    {"title", changing_filter<as_title>},
                                    {"tojson", tojson_filter},
                                    {"trim", trim_filter},
                                    {"upper", changing_filter<upper_case>}};
  return kFilters;
}

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  Budget::spend();
  for (const Builtins* filters : {&scalar_filters(), &sequence_filters()})
    if (const auto found = filters->find(name); found != filters->end())
      return found->second(subject, arguments);
  throw ModelError("the filter \"{}\" is not implemented", name);
}

}  // namespace troupe::core::jinja
