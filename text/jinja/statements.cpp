#include "base/error.hpp"
#include "text/jinja/interpreter.hpp"
#include "text/jinja/loop.hpp"
#include "text/jinja/printing.hpp"

namespace troupe::core::jinja {

Text Interpreter::render(const Body& body, Dict variables) {
  try {
    const ScopePointer globals = share(Scope{nullptr, global_functions(namespaces_)});
    return capture(body, share(Scope{globals, std::move(variables)}));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInput) throw;
    throw error.within(fmt::format("line {}", line_));
  }
}

Flow Interpreter::execute(const Body& body, const ScopePointer& scope, Text& output) {
  const Nesting nesting(depth_, kMostDepth);
  for (const Statement& statement : body) {
    Budget::spend();
    line_ = statement.line;
    const auto run = [&](const auto& action) { return this->execute(action, scope, output); };
    if (const Flow flow = std::visit(run, statement.action); flow != Flow::kOnward) return flow;
  }
  return Flow::kOnward;
}

Flow Interpreter::execute(const Output& statement, const ScopePointer& scope, Text& output) {
  print(output, evaluate(statement.expression, scope));
  return Flow::kOnward;
}

Flow Interpreter::execute(const Assignment& statement, const ScopePointer& scope, Text&) {
  assign(statement.target, evaluate(statement.expression, scope), scope);
  return Flow::kOnward;
}

Flow Interpreter::execute(const If& statement, const ScopePointer& scope, Text& output) {
  for (const auto& [condition, body] : statement.branches)
    if (evaluate(condition, scope).is_true()) return execute(body, scope, output);
  return Flow::kOnward;
}

Flow Interpreter::execute(const For& statement, const ScopePointer& scope, Text& output) {
  const Value iterable = evaluate(statement.elements, scope);
  const Values elements = iterable.elements();
  size_t next = 0;
  const auto loop = share(Loop([&]() -> std::optional<Value> {
    while (next < elements.size()) {
      const Value& element = elements[next++];
      if (!statement.condition ||
          evaluate(*statement.condition, scope_of_iteration(statement, element, scope)).is_true())
        return element;
    }
    return std::nullopt;
  }));

  const Value name = trusted("loop");
  // As in Jinja, an iteration that is left early does not count.
  bool has_iterated = false;
  while (const std::optional<Value> element = loop->advance()) {
    const ScopePointer inner = scope_of_iteration(statement, *element, scope);
    inner->variables.set(name, Value(loop, iterable));
    const Flow flow = execute(statement.body, inner, output);
    if (flow == Flow::kBreak) break;
    if (flow == Flow::kOnward) has_iterated = true;
  }
  loop->close();
  return has_iterated ? Flow::kOnward : execute(statement.otherwise, share(Scope{scope}), output);
}

Flow Interpreter::execute(const Macro& statement, const ScopePointer& scope, Text&) {
  // The scope holds the macro, which so must not hold the scope.
  const auto call = [this, &statement, home = std::weak_ptr(scope)](const Arguments& arguments) {
    if (home.expired()) throw ModelError("calling a macro after its block is not implemented");
    return call_macro(statement, home.lock(), arguments);
  };
  scope->variables.set(statement.name, Value(call, {}));
  return Flow::kOnward;
}

Flow Interpreter::execute(Flow statement, const ScopePointer&, Text&) {
  return statement;
}

void Interpreter::assign(const Expression& target, const Value& value, const ScopePointer& scope) {
  if (target.kind == Expression::Kind::kVariable) return scope->variables.set(target.value, value);
  if (target.kind == Expression::Kind::kAttribute) {
    const Value subject = evaluate(target.operands[0], scope);
    if (!subject.is<Namespace>()) subject.fail_as("a namespace");
    return subject.get_if<Namespace>()->attributes->set(target.value, value);
  }
  const Values parts = value.elements();
  if (parts.size() != target.operands.size())
    throw ModelError("{} values are assigned to {} names", parts.size(), target.operands.size());
  for (size_t i = 0; i < parts.size(); ++i) assign(target.operands[i], parts[i], scope);
}

Interpreter::ScopePointer Interpreter::scope_of_iteration(const For& loop, const Value& element,
                                                          const ScopePointer& outer) {
  ScopePointer scope = share(Scope{outer});
  assign(loop.target, element, scope);
  return scope;
}

Value Interpreter::call_macro(const Macro& macro, const ScopePointer& outer,
                              const Arguments& arguments) {
  std::vector<std::string_view> names;
  names.reserve(macro.parameters.size());
  for (const Value& parameter : macro.parameters) names.push_back(parameter.text().bytes());
  const std::vector<const Value*> given = arguments.match(names);
  const ScopePointer scope = share(Scope{outer});
  for (size_t i = 0; i < names.size(); ++i)
    scope->variables.set(macro.parameters[i],
                         given[i] != nullptr ? *given[i] : evaluate(macro.defaults[i], scope));
  return capture(macro.body, scope);
}

Text Interpreter::capture(const Body& body, const ScopePointer& scope) {
  const int callers_line = line_;
  Text output;
  execute(body, scope, output);
  line_ = callers_line;
  return output;
}

}  // namespace troupe::core::jinja
