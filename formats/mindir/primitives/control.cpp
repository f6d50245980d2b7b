// Function values, the order of effects, and exceptions.

#include <fmt/format.h>

#include "formats/mindir/primitives/idioms.hpp"

namespace troupe::core::mindir {
namespace {

Term bind_arguments(Site& site) {
  const Term& function = site[0];
  if (function.kind != Kind::kFunction) throw ModelError("its first input must be a function");
  if (function.graph == nullptr) return Term::partial(site.inputs());
  Terms bound(function.items().begin(), function.items().end());
  bound.insert(bound.end(), site.inputs().begin() + 1, site.inputs().end());
  return Term::function(*function.graph, std::move(bound));
}

Term choose_function(CallKind by, Operand selector, Terms functions) {
  const auto is_function = [](const Term& term) { return term.kind == Kind::kFunction; };
  if (functions.empty() || !std::ranges::all_of(functions, is_function))
    throw ModelError("it must choose among functions");
  return Term::choice(by, std::move(selector), std::move(functions));
}

Term choose_by_condition(Site& site) {
  const Operand condition = site.read(site[0], kBool);
  if (site[1].kind == Kind::kScalar)
    return site.apply("Where", {condition, site.promoted(1), site.promoted(2)});
  return choose_function(CallKind::kCondition, condition, {site[1], site[2]});
}

// What is known only at run time is left out.
std::string words_of(const Term& term) {
  if (!term.is_leaf() || !term.is_constant() || term.kind != Kind::kScalar) return "...";
  if (term.element == kString) return term.text();
  return is_float(term.element) ? fmt::to_string(term.real()) : fmt::to_string(term.integer());
}

Term text_term(std::string text) {
  constexpr size_t kLongestText = 1000;
  if (text.size() > kLongestText) text = "...";
  return Term::of({Kind::kScalar, Tensor::scalar(std::move(text))}, "text");
}

Term join_words(Site& site) {
  std::string text;
  for (const Term& input : site.inputs()) text += words_of(text_term(words_of(input)));
  return text_term(std::move(text));
}

// The inputs are the exception's class, its arguments, its cause and the state.
Term describe_exception(Site& site) {
  constexpr size_t kInputsWithMessage = 4;
  const bool has_message = site.inputs().size() >= kInputsWithMessage;
  return text_term(fmt::format("the program raised {}{}", words_of(site[0]),
                               has_message ? ": " + words_of(site[1]) : ""));
}

}  // namespace

void add_control_primitives(PrimitiveTable& table) {
  table.add({"Partial"}, bind_arguments);
  table.add({"Switch"}, choose_by_condition);
  table.add({"switch_layer"}, [](Site& site) {
    return choose_function(CallKind::kIndex, site.input(0),
                           {site[1].items().begin(), site[1].items().end()});
  });
  table.add({"Depend", "UpdateState"}, [](Site& site) { return site[0]; }, Effect::kOrders);
  table.add({"Load"}, [](Site& site) { return site.input(0); }, Effect::kSelects);
  table.add({"TensorMove", "Identity", "Clone", "Copy", "Contiguous"},
            [](Site& site) { return site.input(0); });
  table.add({"StopGradient", "mutable"}, [](Site& site) { return site[0]; });
  table.add({"JoinedStr"}, join_words);
  table.add({"raise"}, describe_exception, Effect::kRaises);
}

}  // namespace troupe::core::mindir
