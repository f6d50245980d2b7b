#include "formats/onnx/control_flow.hpp"

#include "base/error.hpp"
#include "graph/loop_builder.hpp"

namespace troupe::core::onnx {
namespace {

std::string scope_named(std::string_view kind, const Origin& origin) {
  return fmt::format("{} \"{}\"", kind, origin.name);
}

Operand given_input(const ControlNode& node, size_t index) {
  return index < node.inputs.size() && is_given(node.inputs[index]) ? node.inputs[index] : nullptr;
}

Operands operands_from(const Operands& operands, size_t first) {
  return {operands.begin() + std::min(first, operands.size()), operands.end()};
}

void expect_body_outputs(const Body& body, size_t least) {
  if (body.graph.outputs.size() < least)
    throw ModelError("its body must have at least {} outputs, and has {}", least,
                     body.graph.outputs.size());
}

// What the body declares matters only after zero trips, and where analysis knows no better.
Operation stacking(const Fact& item, int64_t axis = 0, bool reverse = false) {
  Operation stack = Operation::own("Stack", {{"axis", axis}, {"reverse", int64_t{reverse}}});
  if (!item.is_tensor()) return stack;
  if (item.type != kUndefined) stack.attributes["type"] = static_cast<int64_t>(item.type);
  if (!item.shape.has_rank()) return stack;
  std::vector<int64_t> shape;
  for (const Dim& dim : item.shape.dims()) shape.push_back(dim.is_constant() ? dim.constant() : -1);
  stack.attributes["shape"] = std::move(shape);
  return stack;
}

Operands lower_if(const ControlNode& node) {
  if (node.inputs.size() != 1 || !node.inputs[0])
    throw ModelError("it takes one input, a condition");
  std::vector<Callee> branches;
  std::vector<size_t> counts;
  for (const std::string side : {"then", "else"}) {
    const Body body = node.body(side + "_branch");
    FunctionBuilder branch =
        node.caller.another(scope_named(fmt::format("the {} branch of", side), node.origin));
    branch.finish({}, body.add_to(branch, {}));
    branches.push_back({branch.id(), branch.captures()});
    counts.push_back(body.graph.outputs.size());
  }
  if (counts[0] != counts[1])
    throw ModelError("its then branch has {} outputs, but its else branch has {}", counts[0],
                     counts[1]);
  return node.caller.add_call(node.origin, node.inputs[0], branches, counts[0]);
}

// As in ONNX Runtime, a body that declares its counter or condition as a list gets a list of one.
Shape shape_of_single(const Graph& body, size_t input) {
  if (input >= body.inputs.size()) return {};
  const SymbolicShape& declared = body.inputs[input].type.shape;
  return declared.has_rank() && declared.rank() == 1 ? Shape{1} : Shape{};
}

Operands lower_loop(const ControlNode& node) {
  const Body body = node.body("body");
  Loop loop{.scope = scope_named("loop", node.origin),
            .limit = given_input(node, 0),
            .condition = given_input(node, 1),
            .carried = operands_from(node.inputs, 2),
            .counter_shape = shape_of_single(body.graph, 0),
            .condition_shape = shape_of_single(body.graph, 1)};
  expect_body_outputs(body, 1 + loop.carried.size());
  for (size_t i = 1 + loop.carried.size(); i < body.graph.outputs.size(); ++i)
    loop.endings.emplace_back(stacking(body.graph.outputs[i].type));
  return add_loop(node.caller, node.origin, loop, [&](FunctionBuilder& trip, const TripInputs& in) {
    const Operands results = body.add_to(trip, joined({in.counter, in.condition}, in.carried));
    return TripOutputs{results[0], operands_from(results, 1)};
  });
}

// A Scan in the terms of opset 9.
struct Scan {
  Operands states;
  Operands scanned;
  std::vector<int64_t> input_axes;
  std::vector<int64_t> input_directions;
  std::vector<int64_t> output_axes;
  std::vector<int64_t> output_directions;
};

Scan read_scan(const ControlNode& node, const Body& body, const Operands& inputs,
               std::string_view directions) {
  const Operation& operation = node.origin.operation;
  const int64_t scanned = operation.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    throw ModelError("num_scan_inputs is {}, and it has {} inputs", scanned, inputs.size());
  const size_t states = inputs.size() - scanned;
  expect_body_outputs(body, states);
  const auto list = [&](std::string_view name, size_t count) {
    std::vector<int64_t> entries = operation.integers(name);
    if (!entries.empty() && entries.size() != count)
      throw ModelError("attribute \"{}\" has {} entries, not {}", name, entries.size(), count);
    entries.resize(count);
    return entries;
  };
  const size_t gathered = body.graph.outputs.size() - states;
  return {{inputs.begin(), inputs.begin() + states}, operands_from(inputs, states),
          list("scan_input_axes", scanned),          list(directions, scanned),
          list("scan_output_axes", gathered),        list("scan_output_directions", gathered)};
}

// The size that each tensor has on its axis.
Operand common_length(const ControlNode& node, const Operands& tensors,
                      const std::vector<int64_t>& axes) {
  Operands sizes;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Operand shape = node.caller.apply(node.origin, {"Shape"}, {tensors[i]});
    sizes.push_back(node.caller.apply(node.origin, {"Gather"}, {shape, integer_operand(axes[i])}));
  }
  if (sizes.size() == 1) return sizes[0];
  return node.caller.apply(node.origin, Operation::own("CommonLength"), sizes);
}

Operands add_scan(FunctionBuilder& caller, const Origin& origin, const Body& body, const Scan& scan,
                  const Operand& length) {
  Loop loop{.scope = scope_named("scan", origin), .limit = length, .carried = scan.states};
  for (size_t i = 0; i < scan.output_axes.size(); ++i)
    loop.endings.emplace_back(stacking(body.graph.outputs[scan.states.size() + i].type,
                                       scan.output_axes[i], scan.output_directions[i] != 0));
  Operand last;
  if (std::ranges::any_of(scan.input_directions, std::identity()))
    last = caller.apply(origin, {"Sub"}, {length, integer_operand(1)});

  return add_loop(caller, origin, loop, [&](FunctionBuilder& trip, const TripInputs& in) {
    const Operand from_end = last ? trip.apply(origin, {"Sub"}, {last, in.counter}) : nullptr;
    Operands arguments = in.carried;
    for (size_t i = 0; i < scan.scanned.size(); ++i)
      arguments.push_back(
          trip.apply(origin, {"Gather", {{"axis", scan.input_axes[i]}}},
                     {scan.scanned[i], scan.input_directions[i] != 0 ? from_end : in.counter}));
    return TripOutputs{nullptr, body.add_to(trip, arguments)};
  });
}

Operands lower_scan(const ControlNode& node) {
  const Body body = node.body("body");
  const Scan scan = read_scan(node, body, node.inputs, "scan_input_directions");
  return add_scan(node.caller, node.origin, body, scan,
                  common_length(node, scan.scanned, scan.input_axes));
}

// Adds zeros to the first axis of each of `rows`, which has `length` entries, up to `full_length`.
void pad_rows(FunctionBuilder& function, const Origin& origin, std::span<Operand> rows,
              const Operand& length, const Operand& full_length) {
  const Operand at_the_end = constant_operand("0,1", Weight::of(Tensor::list<int64_t>({0, 1})));
  const Operand missing = function.apply(origin, {"Sub"}, {full_length, length});
  const Operand pads = function.apply(origin, {"Mul"}, {at_the_end, missing});
  for (Operand& row : rows)
    row = function.apply(origin, {"Pad"}, {row, pads, nullptr, integer_operand(0, {1})});
}

// Opset 8 has a batch axis first in every input and output: a loop around a scan.
Operands lower_batched_scan(const ControlNode& node) {
  const Origin& origin = node.origin;
  const Body body = node.body("body");
  const Operand lengths = given_input(node, 0);
  const Scan scan = read_scan(node, body, operands_from(node.inputs, 1), "directions");
  const Operand full_length =
      common_length(node, scan.scanned, std::vector<int64_t>(scan.scanned.size(), 1));
  const Operands batched = operands_from(node.inputs, lengths ? 0 : 1);

  Loop loop{.scope = scope_named("the batch of scan", origin),
            .limit = common_length(node, batched, std::vector<int64_t>(batched.size(), 0))};
  for (const ValueInfo& output : body.graph.outputs) {
    const bool is_state = loop.endings.size() < scan.states.size();
    loop.endings.emplace_back(stacking(is_state ? output.type : Fact{output.type.type}));
  }
  return add_loop(node.caller, origin, loop, [&](FunctionBuilder& trip, const TripInputs& in) {
    const auto row_of = [&](const Operand& tensor) {
      return trip.apply(origin, {"Gather"}, {tensor, in.counter});
    };
    Scan row = scan;
    std::ranges::transform(scan.states, row.states.begin(), row_of);
    std::ranges::transform(scan.scanned, row.scanned.begin(), row_of);
    const Operand length = lengths ? row_of(lengths) : full_length;
    Operands results = add_scan(trip, origin, body, row, length);
    if (lengths)
      pad_rows(trip, origin, std::span(results).subspan(scan.states.size()), length, full_length);
    return TripOutputs{nullptr, results};
  });
}

// Which inputs are sequences is not known here, so two kernels that take either kind decide.
Operands lower_sequence_map(const ControlNode& node) {
  const Origin& origin = node.origin;
  const Body body = node.body("body");
  Loop loop{.scope = scope_named("sequence map", origin),
            .limit = node.caller.apply(origin, Operation::own("MappedLength"), node.inputs)};
  loop.endings.resize(body.graph.outputs.size());
  return add_loop(node.caller, origin, loop, [&](FunctionBuilder& trip, const TripInputs& in) {
    Operands items;
    items.reserve(node.inputs.size());
    for (const Operand& input : node.inputs)
      items.push_back(trip.apply(origin, Operation::own("MappedItem"), {input, in.counter}));
    return TripOutputs{nullptr, body.add_to(trip, items)};
  });
}

}  // namespace

ControlLowering control_lowering_of(const Operation& operation) {
  constexpr int kFirstUnbatchedScan = 9;
  if (operation.is("If")) return lower_if;
  if (operation.is("Loop")) return lower_loop;
  if (operation.is("SequenceMap")) return lower_sequence_map;
  if (!operation.is("Scan")) return nullptr;
  return operation.version < kFirstUnbatchedScan ? lower_batched_scan : lower_scan;
}

}  // namespace troupe::core::onnx
