#include "generation/exported/position_graph.hpp"

#include <algorithm>

#include "analysis/interpreter.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "generation/exported/decoder_call.hpp"
#include "graph/model_file.hpp"
#include "graph/selector.hpp"

namespace troupe::core {
namespace {

using Id = PositionGraph::Id;
using Ids = std::vector<Id>;
using Kind = PositionGraph::Kind;
using Source = PositionGraph::Source;
using Term = PositionGraph::Term;

// A size in one step; not a constant if it depends on anything else.
Dim size_in_step(const Dim& size, int64_t past, int64_t step) {
  return size.substitute([&](const std::string& name) {
    if (name == kPastSize) return Dim(past);
    return name == kStepSize ? Dim(step) : Dim::unknown();
  });
}

// The term of a value whose fact gives its elements, and else of one that cannot be computed.
Term term_of_fact(const Fact& fact) {
  if (fact.value || fact.is_none()) return {Kind::kFact, Source::kConstants, fact};
  const auto is_known = [](const Dim& size) { return size_in_step(size, 1, 1).is_constant(); };
  const bool has_sizes =
      !fact.symbolic_elements.empty() && std::ranges::all_of(fact.symbolic_elements, is_known);
  return {Kind::kFact, has_sizes ? Source::kLengths : Source::kTokens, fact};
}

std::vector<Term> terms_of_inputs(const Program& program, const Decoder& decoder) {
  const Facts facts = decoder.input_facts(program, Dim::symbol(kPastSize), Dim::symbol(kStepSize));
  std::vector<Term> terms;
  for (size_t i = 0; i < facts.size(); ++i) {
    const Decoder::Role role = decoder.roles[i];
    if (role == Decoder::Role::kMask)
      terms.push_back({Kind::kMask, Source::kLengths, facts[i]});
    else if (role == Decoder::Role::kPositions || role == Decoder::Role::kCachePositions)
      terms.push_back({Kind::kPositions, Source::kLengths, facts[i]});
    else
      terms.push_back(term_of_fact(facts[i]));
  }
  return terms;
}

class TermInliner {
 public:
  TermInliner(const Program& program, const Contexts& contexts, std::vector<Term>& terms)
      : program_(program), contexts_(contexts), terms_(terms), none_(add(Fact::none())) {}

  // Gives the terms of the function's results.
  Ids inline_call(const Context& context, Ids ids, Id guard, int depth) {
    const Function& function = program_.functions[context.function];
    if (context.stop) return Ids(function.results.size(), add(Fact::any()));
    ids.resize(function.variables.size(), none_);
    for (VariableId id = 0; id < std::ssize(ids); ++id)
      if (function.is_constant(id)) ids[id] = add(function.fact(id));
    const auto terms_of = [&](const std::vector<VariableId>& variables) {
      Ids found;
      for (const VariableId id : variables) found.push_back(id == kOmitted ? none_ : ids[id]);
      return found;
    };
    for (size_t position = 0; position < function.nodes.size(); ++position) {
      const Node& node = function.nodes[position];
      const Ids inputs = terms_of(node.inputs);
      const Ids outputs = node.is_call() ? add_call(context, position, inputs, guard, depth)
                                         : add_kernel(context, node, inputs, guard);
      for (size_t i = 0; i < outputs.size(); ++i) ids[node.outputs[i]] = outputs[i];
    }
    if (depth == 0) entry_variables = ids;
    return terms_of(function.results);
  }

  Ids entry_variables;

 private:
  static constexpr int kDeepestCall = 32;
  static constexpr size_t kMostTerms = 1 << 20;

  Id add(Term term) {
    for (const Id input : term.inputs) term.source = std::max(term.source, terms_[input].source);
    terms_.push_back(std::move(term));
    return static_cast<Id>(terms_.size() - 1);
  }
  Id add(const Fact& fact) { return add(term_of_fact(fact)); }

  Ids add_kernel(const Context& context, const Node& node, const Ids& inputs, Id guard) {
    Ids outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Term term = term_of_fact(context.variables[node.outputs[i]]);
      if (term.source == Source::kTokens)
        term = {Kind::kKernel, Source::kConstants, term.fact, inputs, node.operation, i};
      term.guard = guard;
      outputs.push_back(add(std::move(term)));
    }
    return outputs;
  }

  Ids add_call(const Context& context, size_t position, const Ids& inputs, Id guard, int depth) {
    const Node& node = program_.functions[context.function].nodes[position];
    const ResolvedCall& call = context.calls.at(position);
    const auto loops = [&](const Arm& arm) { return contexts_[arm.function].reentered; };
    const bool is_inlined = call.kind != CallKind::kClosure && depth < kDeepestCall &&
                            terms_.size() < kMostTerms && std::ranges::none_of(call.arms, loops);
    Term joined = {Kind::kChoice, Source::kConstants};
    if (!is_inlined) joined = {Kind::kFact, Source::kTokens, {}, inputs};
    std::vector<Term> results(node.outputs.size(), joined);

    for (size_t index = 0; is_inlined && index < call.arms.size(); ++index) {
      const Arm& arm = call.arms[index];
      Ids arguments;
      for (const int32_t argument : arm.arguments) arguments.push_back(inputs[argument]);
      const Context& callee = contexts_[arm.function];
      if (call.kind == CallKind::kDirect) return inline_call(callee, arguments, guard, depth + 1);
      const Id taken = add({.kind = Kind::kArm,
                            .source = Source::kConstants,
                            .inputs = {inputs[0]},
                            .index = index,
                            .guard = guard,
                            .call = call.kind,
                            .arm_count = call.arms.size()});
      const bool is_decided = terms_[taken].source != Source::kTokens;
      const Ids ids = inline_call(callee, arguments, is_decided ? taken : guard, depth + 1);
      for (size_t i = 0; i < ids.size(); ++i)
        results[i].inputs.insert(results[i].inputs.end(), {taken, ids[i]});
    }
    Ids outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      results[i].fact = context.variables[node.outputs[i]];
      outputs.push_back(add(std::move(results[i])));
    }
    return outputs;
  }

  const Program& program_;
  const Contexts& contexts_;
  std::vector<Term>& terms_;
  const Id none_;
};

template <class Element>
Tensor integers_like(const Fact& fact, int64_t past, int64_t step, const Element& element) {
  Shape shape;
  for (const Dim& size : fact.shape.dims())
    shape.push_back(size_in_step(size, past, step).constant());
  Tensor tensor(fact.type, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) set_integer(tensor, i, element(i));
  return tensor;
}

// Nothing if it has no value, which differs from the none of an omitted input.
using TermValue = std::optional<Value>;

TermValue value_of_fact(const Fact& fact, int64_t past, int64_t step) {
  if (fact.value || fact.is_none()) return fact.value;
  Dims sizes;
  for (const Dim& size : fact.symbolic_elements) sizes.push_back(size_in_step(size, past, step));
  if (!std::ranges::all_of(sizes, &Dim::is_constant)) return std::nullopt;
  return integers_like(fact, past, step, [&](int64_t i) { return sizes[i].constant(); });
}

TermValue value_of_term(const Term& term, const std::vector<TermValue>& values, int64_t past,
                        int64_t step) {
  if (term.guard != PositionGraph::kAlways && !values[term.guard]) return std::nullopt;
  if (term.kind == Kind::kFact) return value_of_fact(term.fact, past, step);
  if (term.kind == Kind::kMask)
    return integers_like(term.fact, past, step, [](int64_t) { return 1; });
  if (term.kind == Kind::kPositions)
    return integers_like(term.fact, past, step, [&](int64_t i) { return past + i; });
  if (term.kind == Kind::kChoice) {
    for (size_t i = 0; i < term.inputs.size(); i += 2)
      if (values[term.inputs[i]]) return values[term.inputs[i + 1]];
    return std::nullopt;
  }
  std::vector<Value> inputs;
  for (const Id id : term.inputs) {
    const TermValue& input = values[id];
    if (!input) return std::nullopt;
    inputs.push_back(*input);
  }
  if (term.kind == Kind::kKernel) {
    // Some models make a square mask over all keys, and cut their rows out of that.
    constexpr int64_t kMostElements = 4 * PositionGraph::kLongestProbe;
    const Dim elements = size_in_step(term.fact.shape.element_count(), past, step);
    if (elements.is_constant() && elements.constant() > kMostElements) return std::nullopt;
    return Kernel(term.operation).evaluate(inputs)[term.index];
  }
  if (select_arm(term.call, inputs[0], term.arm_count) != term.index) return std::nullopt;
  return Tensor::scalar(true);
}

}  // namespace

PositionGraph::PositionGraph(const Program& program, const Decoder& decoder)
    : terms_(terms_of_inputs(program, decoder)) {
  Facts facts;
  Ids parameters;
  for (const Term& input : terms_) {
    parameters.push_back(static_cast<Id>(facts.size()));
    facts.push_back(input.fact);
  }
  const Contexts contexts = interpret(program, facts);
  TermInliner inliner(program, contexts, terms_);
  const Ids outputs = inliner.inline_call(contexts[0], parameters, kAlways, 0);
  variables_ = std::move(inliner.entry_variables);
  for (const Decoder::Cache& cache : decoder.caches) caches_.push_back(outputs[cache.present]);
}

std::vector<Tensor> PositionGraph::evaluate(std::span<const Id> wanted, int64_t length,
                                            int64_t step) const {
  const int64_t past = std::min(length, kLongestProbe) - step;
  std::vector<bool> is_needed(terms_.size());
  for (const Id id : wanted) is_needed[id] = true;
  for (size_t id = terms_.size(); id-- > 0;) {
    const Term& term = terms_[id];
    if (term.source == Source::kTokens) is_needed[id] = false;
    if (!is_needed[id]) continue;
    for (const Id input : term.inputs) is_needed[input] = true;
    if (term.guard != kAlways) is_needed[term.guard] = true;
  }

  std::vector<TermValue> values(terms_.size());
  for (size_t id = 0; id < terms_.size(); ++id) {
    try {
      if (is_needed[id]) values[id] = value_of_term(terms_[id], values, past, step);
    } catch (const Error&) {
      values[id].reset();
    }
  }
  // A constant may still lie in the model's file.
  for (size_t id = 0; id < terms_.size(); ++id)
    if (is_needed[id]) expect_unchanged(terms_[id].fact.value);
  std::vector<Tensor> tensors;
  for (const Id id : wanted) tensors.push_back(values[id].value_or(Value()).tensor());
  return tensors;
}

}  // namespace troupe::core
