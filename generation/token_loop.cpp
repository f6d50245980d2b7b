#include "generation/token_loop.hpp"

#include <limits>

#include "graph/loop_builder.hpp"

namespace troupe::core {
namespace {

// Enough rows for products to run at full speed, and few enough to bound a trip's memory and time.
constexpr int64_t kMostTokensInATrip = 256;
constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

// The symbols for the tokens that a trip feeds, and for those before them.
constexpr const char* kStepSize = "step";
constexpr const char* kPastSize = "past";

Operand tensor_operand(const Tensor& tensor) {
  return constant_operand("constant", Weight::of(tensor));
}

Operand list_of_one(int64_t integer) {
  return integer_operand(integer, {1});
}

// The entry's parameters.
struct LoopInputs {
  Operand tokens;
  Operand first_trip;
  Operand most_tokens;
  Operand first_piece;  // null unless it is heeded
  Operand stop_ids;
  Operands sampling;  // as troupe.SampleToken takes them
};

struct LoopState {
  Operand trip;
  Operand unfed;  // tokens, as [1, count]
  Operands caches;

  Operands all() const { return joined({trip, unfed}, caches); }
};

// Adds one trip to a function.
class TripWriter {
 public:
  TripWriter(FunctionBuilder& function, const Program& model, FunctionId callee,
             const Decoder& decoder, const LoopInputs& inputs)
      : function_(function), model_(model), callee_(callee), decoder_(decoder), inputs_(inputs) {}

  // Moves the state on, and gives whether to make another trip.
  Operand write(LoopState& state, bool uses_cache) {
    const Operand most = most_tokens_to_feed(state, uses_cache);
    Operand tokens = slice(state.unfed, list_of_one(0), most);
    const Operand rest = slice(state.unfed, most, list_of_one(kToTheEnd));
    if (uses_cache) {
      tokens = name_size(tokens, 1, kStepSize, 1);
      for (size_t i = 0; i < state.caches.size(); ++i)
        state.caches[i] = name_size(state.caches[i], decoder_.caches[i].axis, kPastSize, 0);
    }
    const Operand past = size(state.caches[0], decoder_.caches[0].axis);
    const Operand fed = apply({"Add"}, {past, size(tokens, 1)});

    const Operands outputs = call_decoder(tokens, past, fed, state.caches, uses_cache);
    for (size_t i = 0; i < state.caches.size(); ++i)
      state.caches[i] = outputs[decoder_.caches[i].present];
    // What follows a piece of the prompt is known, so that sample is cut off.
    const Operand sampled =
        slice(sample(outputs[decoder_.logits], fed), size(rest, 1), list_of_one(1));
    function_.add_node({"emit", Operation::own("Emit", {}, 0)}, {state.trip, sampled});

    state.trip = apply({"Add"}, {state.trip, integer_operand(1)});
    state.unfed = apply({"Concat", {{"axis", int64_t{1}}}}, {rest, sampled});
    const Operand has_room =
        apply({"Less"}, {apply({"Add"}, {fed, list_of_one(1)}), inputs_.most_tokens});
    return apply({"And"}, {has_room, is_no_stop(sampled)});
  }

 private:
  Operand most_tokens_to_feed(const LoopState& state, bool uses_cache) {
    if (!uses_cache || decoder_.needs_whole_prompt) return list_of_one(kToTheEnd);
    if (decoder_.takes_one_token || decoder_.is_merged) return list_of_one(1);
    if (!inputs_.first_piece) return list_of_one(kMostTokensInATrip);
    const Operand past = size(state.caches[0], decoder_.caches[0].axis);
    return apply({"Max"},
                 {apply({"Sub"}, {inputs_.first_piece, past}), list_of_one(kMostTokensInATrip)});
  }

  Operands call_decoder(const Operand& tokens, const Operand& past, const Operand& fed,
                        const Operands& caches, bool uses_cache) {
    const auto positions = [&] {
      return apply({"Range"},
                   {apply({"Squeeze"}, {past}), apply({"Squeeze"}, {fed}), integer_operand(1)});
    };
    auto cache = caches.begin();
    const auto argument_for = [&](Decoder::Role role, const Port& port) -> Operand {
      const Operation cast = {"Cast", {{"to", static_cast<int64_t>(port.declared.type)}}};
      switch (role) {
        case Decoder::Role::kTokens:
          return apply(cast, {tokens});
        case Decoder::Role::kMask:
          return apply({"ConstantOfShape", {{"value", single_element(port, 1).reshaped({1})}}},
                       {apply({"Concat", {{"axis", int64_t{0}}}}, {list_of_one(1), fed})});
        case Decoder::Role::kPositions:
          return apply(cast, {apply({"Unsqueeze"}, {positions(), list_of_one(0)})});
        case Decoder::Role::kCachePositions:
          return apply(cast, {positions()});
        case Decoder::Role::kLogitsToKeep:
          return tensor_operand(single_element(port, 1));
        case Decoder::Role::kUseCache:
          return tensor_operand(single_element(port, uses_cache ? 1 : 0));
        case Decoder::Role::kPast:
          return *cache++;
        case Decoder::Role::kDefault:
          break;
      }
      return tensor_operand(port.fallback);
    };
    Operands arguments;
    arguments.reserve(decoder_.roles.size());
    for (size_t i = 0; i < decoder_.roles.size(); ++i)
      arguments.push_back(argument_for(decoder_.roles[i], model_.inputs[i]));
    return function_.add_call({"decoder", {"Call"}}, nullptr, {{callee_, arguments}},
                              model_.outputs.size());
  }

  Operand sample(const Operand& logits, const Operand& position) {
    const Operand last = slice(logits, list_of_one(-1), list_of_one(kToTheEnd));
    const Operand token = function_.apply({"sample"}, Operation::own("SampleToken"),
                                          joined(joined({last}, inputs_.sampling), {position}));
    return apply({"Reshape"}, {token, tensor_operand(Tensor::list<int64_t>({1, 1}))});
  }

  Operand is_no_stop(const Operand& sampled) {
    const Operand matches = apply({"Cast", {{"to", static_cast<int64_t>(kInt64)}}},
                                  {apply({"Equal"}, {sampled, inputs_.stop_ids})});
    const Operand count = apply({"ReduceSum", {{"keepdims", int64_t{0}}}}, {matches});
    return apply({"Equal"}, {count, integer_operand(0)});
  }

  Operand slice(const Operand& tensor, const Operand& start, const Operand& end) {
    return apply({"Slice"}, {tensor, start, end, list_of_one(1)});
  }
  Operand size(const Operand& tensor, int64_t axis) {
    return apply({"Shape", {{"start", axis}, {"end", axis + 1}}}, {tensor});
  }
  Operand name_size(const Operand& tensor, int64_t axis, const std::string& name, int64_t least) {
    return apply(Operation::own("NameSize", {{"axis", axis}, {"name", name}, {"least", least}}),
                 {tensor});
  }
  Operand apply(Operation operation, Operands inputs) {
    return function_.apply({"generate"}, std::move(operation), std::move(inputs));
  }

  FunctionBuilder& function_;
  const Program& model_;
  FunctionId callee_;
  const Decoder& decoder_;
  const LoopInputs& inputs_;
};

// Nothing reads "sizes". Its shape tells placement what the loop's symbols are likely to be.
std::vector<Port> token_loop_ports() {
  const Fact integer = {kInt64, SymbolicShape::scalar()};
  const Fact real = {kFloat64, SymbolicShape::scalar()};
  return {{"tokens", {kInt64, Dims{1, Dim::symbol("tokens")}}},
          {"first_trip", integer},
          {"most_tokens", integer},
          {"first_piece", integer},
          {"stop_ids", {kInt64, Dims{Dim::symbol("stop_ids"), 1}}},
          {"temperature", real},
          {"top_k", integer},
          {"top_p", real},
          {"seed", integer},
          {"sizes",
           {kInt64, Dims{Dim::symbol(kStepSize), Dim::symbol(kPastSize), 0}},
           Tensor(kInt64, {1, 1, 0})}};
}

}  // namespace

Program token_loop(Program model, const Decoder& decoder, bool heeds_first_piece) {
  // Function values know functions by their numbers, so only the entry moves.
  Program program{std::move(model.functions), token_loop_ports(), {{"trips", Fact::any()}}};
  const FunctionId callee = FunctionBuilder::reserve(program);
  std::swap(program.functions[Program::kEntry], program.functions[callee]);

  FunctionBuilder entry(program, Program::kEntry, "the start of generation");
  Operands parameters;
  for (const Port& port : program.inputs) parameters.push_back(entry.define(port.name));
  const LoopInputs inputs = {parameters[0], parameters[1],
                             parameters[2], heeds_first_piece ? parameters[3] : nullptr,
                             parameters[4], {parameters.begin() + 5, parameters.end() - 1}};

  FunctionBuilder finish = entry.another("the end of generation");
  const Operand trips = finish.define("trips");
  finish.finish({trips}, {trips});

  FunctionBuilder body = entry.another("the loop of generation");
  LoopState state = {body.define("trip"), body.define("unfed")};
  LoopState first = {inputs.first_trip, inputs.tokens};
  for (const Decoder::Cache& cache : decoder.caches) {
    state.caches.push_back(body.define("past"));
    first.caches.push_back(tensor_operand(cache.empty));
  }
  const Operands before = state.all();
  const Operand again = TripWriter(body, model, callee, decoder, inputs).write(state, true);
  const Operand starts = decoder.is_merged
                             ? TripWriter(entry, model, callee, decoder, inputs).write(first, false)
                             : nullptr;

  const Operands captures = body.captures();
  const auto go_on = [&](FunctionBuilder& function, const Operand& choice, const LoopState& next) {
    std::vector<Callee> callees = {{body.id(), joined(next.all(), captures)}};
    if (choice) callees.push_back({finish.id(), {next.trip}});
    return function.add_call({"generate", {"Loop"}}, choice, callees, 1);
  };
  body.finish(before, go_on(body, again, state));
  entry.finish(parameters, go_on(entry, starts, first));
  return program;
}

NamedValues TokenRequest::inputs() const {
  return {{"tokens", Tensor::of<int64_t>({1, std::ssize(tokens)}, tokens)},
          {"first_trip", Tensor::scalar(first_trip)},
          {"most_tokens", Tensor::scalar(most_tokens)},
          {"first_piece", Tensor::scalar(first_piece)},
          {"stop_ids", Tensor::of<int64_t>({std::ssize(stop_ids), 1}, stop_ids)},
          {"temperature", Tensor::scalar(sampling.temperature)},
          {"top_k", Tensor::scalar(sampling.top_k)},
          {"top_p", Tensor::scalar(sampling.top_p)},
          {"seed", Tensor::scalar(static_cast<int64_t>(sampling.seed))}};
}

InputShapes token_loop_shapes(int64_t context) {
  return {{"tokens", {1, 1}}, {"stop_ids", {1, 1}}, {"sizes", {1, context, 0}}};
}

}  // namespace troupe::core
