#include <stdexcept>

#include "text/jinja/access.hpp"
#include "text/jinja/interpreter.hpp"

namespace troupe::core::jinja {

using Kind = Expression::Kind;

Value Interpreter::evaluate(const Expression& expression, const ScopePointer& scope) {
  Budget::spend();
  const Nesting nesting(depth_, kMostDepth);
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.kind) {
    case Kind::kConstant:
      return expression.value;
    case Kind::kVariable:
      return look_up(expression.value, scope.get());
    case Kind::kAttribute:
      return attribute_of(operand(0), expression.value);
    case Kind::kKeyword:
      return operand(0);
    case Kind::kNot:
      return !operand(0).is_true();
    case Kind::kComparison:
      return evaluate_comparison(expression, scope);
    case Kind::kConditional:
      return operand(operand(0).is_true() ? 1 : 2);
    case Kind::kCapture:
      return capture(expression.body, share(Scope{scope}));
    case Kind::kAnd:
    case Kind::kOr: {
      const Value first = operand(0);
      return first.is_true() == (expression.kind == Kind::kOr) ? first : operand(1);
    }
    case Kind::kCall:
    case Kind::kFilter:
    case Kind::kTest:
      return evaluate_call(expression, scope);
    default:
      return evaluate_operation(expression, scope);
  }
}

// Those that need all their operands, from left to right.
Value Interpreter::evaluate_operation(const Expression& expression, const ScopePointer& scope) {
  Values operands;
  operands.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands)
    operands.push_back(evaluate(operand, scope));
  switch (expression.kind) {
    case Kind::kArithmetic:
      return expression.operators[0](operands[0], operands[1]);
    case Kind::kItem:
      return item_of(operands[0], operands[1]);
    case Kind::kSlice:
      return slice_of(operands[0], operands[1], operands[2], operands[3]);
    case Kind::kList:
      return operands;
    case Kind::kTuple:
      return {std::move(operands), SequenceKind::kTuple};
    case Kind::kDict: {
      Dict dict;
      for (size_t i = 0; i < operands.size(); i += 2) dict.set(operands[i], operands[i + 1]);
      return dict;
    }
    default:
      throw std::logic_error("an expression of this kind is no operation");
  }
}

Value Interpreter::evaluate_call(const Expression& expression, const ScopePointer& scope) {
  const Value subject = evaluate(expression.operands[0], scope);
  Arguments arguments;
  for (const Expression& argument : std::span(expression.operands).subspan(1)) {
    if (argument.kind == Kind::kKeyword)
      arguments.named.emplace_back(argument.value, evaluate(argument, scope));
    else
      arguments.positional.push_back(evaluate(argument, scope));
  }
  if (expression.kind == Kind::kFilter)
    return apply_filter(expression.value.text().bytes(), subject, arguments);
  if (expression.kind == Kind::kTest)
    return passes_test(expression.value.text().bytes(), subject, arguments);
  if (!subject.is<Function>()) subject.fail_as("a function");
  return (*subject.get_if<Function>())(arguments);
}

bool Interpreter::evaluate_comparison(const Expression& expression, const ScopePointer& scope) {
  Value left = evaluate(expression.operands[0], scope);
  for (size_t i = 0; i < expression.operators.size(); ++i) {
    Value right = evaluate(expression.operands[i + 1], scope);
    if (!expression.operators[i](left, right).is_true()) return false;
    left = std::move(right);
  }
  return true;
}

Value Interpreter::look_up(const Value& name, const Scope* scope) {
  for (; scope != nullptr; scope = scope->outer.get())
    if (const Value* found = scope->variables.find(name)) return *found;
  return name.as_missing();
}

}  // namespace troupe::core::jinja
