#pragma once

#include <memory>

#include "text/jinja/builtins.hpp"
#include "text/jinja/syntax.hpp"

namespace troupe::core::jinja {

// Renders a template once. Its caller holds a Budget. The template's raise_exception() throws an
// InputError with its message; other errors give the line.
class Interpreter {
 public:
  Text render(const Body& body, Dict variables);

 private:
  // The whole template, each iteration, each call of a macro and each captured block has one.
  struct Scope {
    std::shared_ptr<Scope> outer;
    Dict variables;
  };
  using ScopePointer = std::shared_ptr<Scope>;

  static constexpr int kMostDepth = 1000;

  // In statements.cpp.
  Flow execute(const Body& body, const ScopePointer& scope, Text& output);
  Flow execute(const Output& statement, const ScopePointer& scope, Text& output);
  Flow execute(const Assignment& statement, const ScopePointer& scope, Text& output);
  Flow execute(const If& statement, const ScopePointer& scope, Text& output);
  Flow execute(const For& statement, const ScopePointer& scope, Text& output);
  Flow execute(const Macro& statement, const ScopePointer& scope, Text& output);
  static Flow execute(Flow statement, const ScopePointer& scope, Text& output);
  void assign(const Expression& target, const Value& value, const ScopePointer& scope);
  ScopePointer scope_of_iteration(const For& loop, const Value& element, const ScopePointer& outer);
  Value call_macro(const Macro& macro, const ScopePointer& outer, const Arguments& arguments);
  Text capture(const Body& body, const ScopePointer& scope);

  // In expressions.cpp.
  Value evaluate(const Expression& expression, const ScopePointer& scope);
  Value evaluate_operation(const Expression& expression, const ScopePointer& scope);
  Value evaluate_call(const Expression& expression, const ScopePointer& scope);
  bool evaluate_comparison(const Expression& expression, const ScopePointer& scope);
  static Value look_up(const Value& name, const Scope* scope);

  Namespaces namespaces_;
  int depth_ = 0;
  int line_ = 1;
};

}  // namespace troupe::core::jinja
