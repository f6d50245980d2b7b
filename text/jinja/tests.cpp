// What may follow the word "is".

#include "base/error.hpp"
#include "text/jinja/builtins.hpp"
#include "text/jinja/loop.hpp"
#include "text/jinja/operators.hpp"

namespace troupe::core::jinja {
namespace {

bool is_sequence(const Value& value) {
  if (value.is(SequenceKind::kView) || value.is(SequenceKind::kGenerator)) return false;
  return value.is<Sequence>() || value.is<Text>() || value.is<Dict>() || value.is<Undefined>();
}

bool is_iterable(const Value& value) {
  return is_sequence(value) || value.is<Sequence>() || value.is<std::shared_ptr<Loop>>();
}

bool leaves(const Value& value, const Value& divisor, Integer rest) {
  return are_equal(remainder(value, divisor), rest);
}

// Python's other values have an identity that is not defined by the language.
bool is_same(const Value& value, const Value& other) {
  if (!other.is<bool>() && !other.is<None>())
    throw ModelError("\"sameas\" is not implemented for {}", other.description());
  return value.is<bool>() == other.is<bool>() && are_equal(value, other);
}

using Subject = const Value&;

const std::map<std::string_view, bool (*)(Subject)>& tests_without_argument() {
  static const std::map<std::string_view, bool (*)(Subject)> kTests = {
      {"boolean", [](Subject value) { return value.is<bool>(); }},
      {"callable", [](Subject value) { return value.is<Function>() || value.is<Undefined>(); }},
      {"defined", [](Subject value) { return !value.is<Undefined>(); }},
      {"even", [](Subject value) { return leaves(value, Integer{2}, 0); }},
      {"false", [](Subject value) { return is_same(value, false); }},
      {"float", [](Subject value) { return value.is<double>(); }},
      {"integer", [](Subject value) { return value.is<Integer>(); }},
      {"iterable", is_iterable},
      {"mapping", [](Subject value) { return value.is<Dict>(); }},
      {"none", [](Subject value) { return value.is<None>(); }},
      {"number", [](Subject value) { return value.is_number(); }},
      {"odd", [](Subject value) { return leaves(value, Integer{2}, 1); }},
      {"sequence", is_sequence},
      {"string", [](Subject value) { return value.is<Text>(); }},
      {"true", [](Subject value) { return is_same(value, true); }},
      {"undefined", [](Subject value) { return value.is<Undefined>(); }}};
  return kTests;
}

const std::map<std::string_view, std::string_view>& operators_of_tests() {
  static const std::map<std::string_view, std::string_view> kOperators = {
      {"==", "=="},      {"eq", "=="},         {"equalto", "=="}, {"!=", "!="},
      {"ne", "!="},      {"in", "in"},         {"<", "<"},        {"lt", "<"},
      {"lessthan", "<"}, {"<=", "<="},         {"le", "<="},      {">", ">"},
      {"gt", ">"},       {"greaterthan", ">"}, {">=", ">="},      {"ge", ">="}};
  return kOperators;
}

}  // namespace

bool passes_test(std::string_view name, const Value& subject, const Arguments& arguments) {
  Budget::spend();
  if (tests_without_argument().contains(name)) {
    arguments.expect_none();
    return tests_without_argument().at(name)(subject);
  }
  const auto other = [&] { return arguments.bind({{"other"}})[0]; };
  if (operators_of_tests().contains(name))
    return binary_operator(operators_of_tests().at(name))(subject, other()).is_true();
  if (name == "divisibleby") return leaves(subject, other(), 0);
  if (name == "sameas") return is_same(subject, other());
  throw ModelError("the test \"{}\" is not implemented", name);
}

}  // namespace troupe::core::jinja
