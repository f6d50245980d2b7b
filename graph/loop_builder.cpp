#include "graph/loop_builder.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace troupe::core {
namespace {

Operands define_like(FunctionBuilder& function, const Origin& origin, size_t count) {
  Operands values;
  values.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const bool is_named = i < origin.outputs.size() && !origin.outputs[i].empty();
    values.push_back(
        function.define(fmt::format("{}#before", is_named ? origin.outputs[i] : origin.name)));
  }
  return values;
}

FunctionId build_finish(const FunctionBuilder& caller, const Origin& origin, const Loop& loop) {
  FunctionBuilder finish = caller.another("the end of " + loop.scope);
  const Operands state = define_like(finish, origin, loop.carried.size() + loop.endings.size());
  finish.finish(state, state);
  return finish.id();
}

// Sequences end after the call, where analysis has joined those of no trips with those of some.
// An ending also gets what the loop was given, whose sizes its items' sizes may be.
Operands add_endings(FunctionBuilder& caller, const Origin& origin, const Loop& loop,
                     Operands results, Operands given) {
  constexpr size_t kMostSizeSources = 64;
  std::erase_if(given,
                [](const Operand& operand) { return !is_given(operand) || operand->weight; });
  given.resize(std::min(given.size(), kMostSizeSources));
  for (size_t i = loop.carried.size(); const std::optional<Operation>& ending : loop.endings) {
    const std::string name = i < origin.outputs.size() ? origin.outputs[i] : "";
    if (ending)
      results[i] = caller.add_node({origin.name, *ending, {name}}, joined({results[i]}, given))[0];
    ++i;
  }
  return results;
}

Operand true_operand(const Shape& shape) {
  return constant_operand("true", Weight::of(Tensor::scalar(true).reshaped(shape)));
}

bool is_constant_true(const Operand& operand) {
  return operand && operand->weight && operand->weight->stored == Tensor::scalar(true);
}

// Whether to make a trip. Either part may be null; if both are, so is the answer.
Operand goes_on(FunctionBuilder& function, const Origin& origin, const Operand& counter,
                const Operand& limit, const Operand& condition) {
  if (!limit) return condition;
  Operand is_below = function.apply(origin, {"Less"}, {counter, limit});
  if (!condition || is_constant_true(condition)) return is_below;
  return function.apply(origin, {"And"}, {is_below, condition});
}

}  // namespace

Operands add_loop(FunctionBuilder& caller, const Origin& origin, const Loop& loop,
                  TripBuilder trip) {
  const size_t carried_count = loop.carried.size();
  const size_t state_count = carried_count + loop.endings.size();

  FunctionBuilder body = caller.another(loop.scope);
  const Operands state = define_like(body, origin, state_count);
  const TripInputs before{
      body.define(origin.name + "#trip"),
      loop.condition ? body.define(origin.name + "#condition") : true_operand(loop.condition_shape),
      {state.begin(), state.begin() + carried_count}};
  auto [condition, next_state] = trip(body, before);
  Operands first_state = loop.carried;
  for (size_t i = carried_count; i < state_count; ++i) {
    first_state.push_back(caller.apply(origin, Operation::own("EmptySequence"), {}));
    next_state[i] = body.apply(origin, {"SequenceInsert"}, {state[i], next_state[i]});
  }
  body.note_use(next_state);

  // A trip is made only on a true condition, so one that is merely handed on needs no test.
  const bool is_tested = loop.condition && condition != before.condition;
  if (is_tested) body.note_use({condition});

  // The counter and the condition are carried only if something reads them.
  Operands parameters = state;
  Operands first = first_state;
  Operands next = next_state;
  const auto carry = [&](const Operand& parameter, const Operand& start, const Operand& then) {
    parameters.push_back(parameter);
    first.push_back(start);
    next.push_back(then);
  };
  const Operand zero = integer_operand(0, loop.counter_shape);
  Operand counted;
  if (loop.limit || body.uses(before.counter)) {
    counted = body.apply(origin, {"Add"}, {before.counter, integer_operand(1)});
    carry(before.counter, zero, counted);
  }
  if (loop.condition && body.uses(before.condition))
    carry(before.condition, loop.condition, condition);
  const Operand again = goes_on(body, origin, counted, loop.limit, is_tested ? condition : nullptr);
  Operand starts = goes_on(caller, origin, zero, loop.limit, loop.condition);
  if (starts && std::ranges::any_of(loop.endings, [](const auto& end) { return end.has_value(); }))
    starts = caller.apply(origin, Operation::own("Doubt"), {starts});

  const Operands captures = body.captures();
  const FunctionId finish = starts ? build_finish(caller, origin, loop) : kNoFunction;
  const auto add_choice = [&](FunctionBuilder& function, const Operand& choice,
                              const Operands& arguments, const Operands& so_far) {
    std::vector<Callee> callees = {{body.id(), joined(arguments, captures)}};
    if (choice) callees.push_back({finish, so_far});
    return function.add_call(origin, choice, callees, state_count);
  };
  body.finish(parameters, add_choice(body, again, next, next_state));
  return add_endings(caller, origin, loop, add_choice(caller, starts, first, first_state),
                     joined(loop.carried, captures));
}

}  // namespace troupe::core
