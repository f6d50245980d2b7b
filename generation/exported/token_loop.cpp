#include "generation/exported/token_loop.hpp"

#include <limits>

#include "generation/exported/decoder_call.hpp"

namespace troupe::core {
namespace {

// Enough rows for products to run at full speed, and few enough to bound a trip's memory and time.
constexpr int64_t kMostTokensInATrip = 256;
constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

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
};

struct LoopState {
  Operand trip;
  Operand unfed;     // tokens, as [1, count]
  Operand settings;  // of sampling, with the tokens so far
  Operands caches;

  Operands all() const { return joined({trip, unfed, settings}, caches); }
};

// Adds one trip to a function.
class TripWriter {
 public:
  TripWriter(FunctionBuilder& function, const DecoderCall& call, const Decoder& decoder,
             const LoopInputs& inputs)
      : function_(function), call_(call), decoder_(decoder), inputs_(inputs) {}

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

    const Operands outputs = call_.add_to(function_, tokens, state.caches, uses_cache);
    for (size_t i = 0; i < state.caches.size(); ++i)
      state.caches[i] = outputs[decoder_.caches[i].present];
    // What follows a piece of the prompt is known, so that sample is cut off.
    const Operand results = apply({"Slice"}, {sample(outputs[decoder_.logits], fed, state.settings),
                                              size(rest, 1), list_of_one(1), list_of_one(0)});
    function_.add_node({"emit", Operation::own("Emit", {}, 0)}, {state.trip, results});
    const Operand sampled = token_in(results);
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

  Operand sample(const Operand& logits, const Operand& position, Operand& settings) {
    const Operand last = slice(logits, list_of_one(-1), list_of_one(kToTheEnd));
    const Operands outputs = function_.add_node({"sample", Operation::own("SampleTokens", {}, 2)},
                                                {last, settings, position});
    settings = outputs[1];
    return outputs[0];
  }

  // As [1, count].
  Operand token_in(const Operand& results) {
    const Operand column =
        apply({"Gather", {{"axis", int64_t{1}}}}, {results, integer_operand(kSampledToken)});
    return apply({"Unsqueeze"}, {apply(Operation::cast_to(kInt64), {column}), list_of_one(0)});
  }

  Operand is_no_stop(const Operand& sampled) {
    const Operand matches =
        apply(Operation::cast_to(kInt64), {apply({"Equal"}, {sampled, inputs_.stop_ids})});
    const Operand count = apply({"ReduceSum", {{"keepdims", int64_t{0}}}}, {matches});
    return apply({"Equal"}, {count, integer_operand(0)});
  }

  Operand slice(const Operand& tensor, const Operand& start, const Operand& end) {
    return apply({"Slice"}, {tensor, start, end, list_of_one(1)});
  }
  Operand size(const Operand& tensor, int64_t axis) {
    return size_of_axis(function_, tensor, axis);
  }
  Operand name_size(const Operand& tensor, int64_t axis, const std::string& name, int64_t least) {
    return apply(Operation::own("NameSize", {{"axis", axis}, {"name", name}, {"least", least}}),
                 {tensor});
  }
  Operand apply(Operation operation, Operands inputs) {
    return function_.apply({"generate"}, std::move(operation), std::move(inputs));
  }

  FunctionBuilder& function_;
  const DecoderCall& call_;
  const Decoder& decoder_;
  const LoopInputs& inputs_;
};

// Nothing reads "sizes". Its shape tells placement what the loop's symbols are likely to be.
std::vector<Port> token_loop_ports() {
  const Fact integer = {kInt64, SymbolicShape::scalar()};
  return {{"tokens", {kInt64, Dims{1, Dim::symbol("tokens")}}},
          {"first_trip", integer},
          {"most_tokens", integer},
          {"first_piece", integer},
          {"stop_ids", {kInt64, Dims{Dim::symbol("stop_ids"), 1}}},
          {"settings", {kInt32, Dims{Dim::symbol("settings")}}},
          {"sizes",
           {kInt64, Dims{Dim::symbol(kStepSize), Dim::symbol(kPastSize), 0}},
           Tensor(kInt64, {1, 1, 0})}};
}

}  // namespace

Program token_loop(Program model, const Decoder& decoder, bool heeds_first_piece) {
  Program program{{}, token_loop_ports(), {{"trips", Fact::any()}}};
  const DecoderCall call(std::move(model), decoder, DecoderCall::Logits::kOfLastToken, program);

  FunctionBuilder entry(program, Program::kEntry, "the start of generation");
  Operands parameters;
  for (const Port& port : program.inputs) parameters.push_back(entry.define(port.name));
  const LoopInputs inputs = {parameters[0], parameters[1], parameters[2],
                             heeds_first_piece ? parameters[3] : nullptr, parameters[4]};

  FunctionBuilder finish = entry.another("the end of generation");
  const Operand trips = finish.define("trips");
  finish.finish({trips}, {trips});

  FunctionBuilder body = entry.another("the loop of generation");
  LoopState state = {body.define("trip"), body.define("unfed"), body.define("settings")};
  LoopState first = {inputs.first_trip, inputs.tokens, parameters[5]};
  for (const Decoder::Cache& cache : decoder.caches) {
    state.caches.push_back(body.define("past"));
    first.caches.push_back(tensor_operand(cache.empty));
  }
  const Operands before = state.all();
  const Operand again = TripWriter(body, call, decoder, inputs).write(state, true);
  const Operand starts =
      decoder.is_merged ? TripWriter(entry, call, decoder, inputs).write(first, false) : nullptr;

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
  const Completion& job = completion;
  std::vector<int32_t> history;
  if (job.sampling.has_penalties()) {
    history.assign(tokens.begin(), tokens.end());
    history.resize(most_tokens, SampledSequence::kUnknownToken);
  }
  const std::vector<int32_t> biases = job.encoded_biases();
  const SampledSequence sampled = {job.sampling, 1,     0, static_cast<int32_t>(job.prompt.size()),
                                   history,      biases};
  std::vector<int64_t> stop_ids = job.stop_ids;
  stop_ids.insert(stop_ids.end(), {kLogitsHoldNan, kNothingIsAllowed});
  return {{"tokens", Tensor::of<int64_t>({1, std::ssize(tokens)}, tokens)},
          {"first_trip", Tensor::scalar(first_trip)},
          {"most_tokens", Tensor::scalar(most_tokens)},
          {"first_piece", Tensor::scalar(first_piece)},
          {"stop_ids", Tensor::of<int64_t>({std::ssize(stop_ids), 1}, stop_ids)},
          {"settings", encoded(std::span(&sampled, 1))}};
}

InputShapes token_loop_shapes(int64_t context) {
  return {{"tokens", {1, 1}}, {"stop_ids", {1, 1}}, {"settings", {1}}, {"sizes", {1, context, 0}}};
}

}  // namespace troupe::core
