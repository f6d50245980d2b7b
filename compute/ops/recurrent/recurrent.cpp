// RNN, GRU and LSTM. Their forms in the domain troupe take W and R from troupe.PackGates.

#include "compute/kernels/gemm.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/recurrent/sweep.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

Dims packed_gates_dims(const Dim& directions, int64_t gates, const Dim& hidden, const Dim& depth) {
  return {directions, gates, ceil_div(hidden, kPanelWidth), depth, kPanelWidth};
}

class PackGates final : public Op {
 public:
  explicit PackGates(const Operation& operation) : gates_(operation.integer("gates")) {
    if (gates_ < 1) throw ModelError("it cannot pack {} gates", gates_);
  }

  Facts infer(InputFacts in) const override {
    require_type(in[0], "the weight", {kFloat32});
    const SymbolicShape sizes = shape_of_rank(in[0], "the weight", 3);
    if (sizes[1].is_constant() && sizes[1].constant() % gates_ != 0)
      throw ModelError("the weight {} does not hold {} gates", in[0].shape, gates_);
    const Dim hidden = floor_div(sizes[1], Dim(gates_));
    return {{kFloat32, packed_gates_dims(sizes[0], gates_, hidden, sizes[2])}};
  }

  void run(Inputs in, Outputs out) const override { pack_gates(in[0], out[0]); }

 private:
  int64_t gates_;
};

RecurrentLayer read_layer(const Operation& operation, RecurrentLayer::Cell cell) {
  using enum RecurrentLayer::Cell;
  RecurrentLayer layer = {
      .cell = cell,
      .direction = static_cast<RecurrentLayer::Direction>(
          operation.choice("direction", {"forward", "reverse", "bidirectional"})),
      .batch_first = operation.flag("layout"),
      .linear_before_reset = cell == kGru && operation.flag("linear_before_reset"),
      .input_forget = operation.flag("input_forget")};
  std::vector<std::string> defaults = {"Tanh"};
  if (cell != kPlain) defaults.insert(defaults.begin(), "Sigmoid");
  if (cell == kLstm) defaults.emplace_back("Tanh");
  layer.functions = GateFunction::read(operation, layer.directions(), defaults);
  return layer;
}

class Recurrent final : public Op {
 public:
  using enum RecurrentLayer::Input;

  Recurrent(const Operation& operation, RecurrentLayer::Cell cell)
      : layer_(read_layer(operation, cell)), packed_(operation.domain == kTroupeDomain) {
    if (operation.has("hidden_size")) hidden_ = operation.integer("hidden_size");
  }

  Facts infer(InputFacts in) const override {
    const ElementType type = in[kX].type;
    require_float(in[kX], "X");
    if (packed_) require_type(in[kX], "X", {kFloat32});
    const SymbolicShape x = shape_of_rank(in[kX], "X", 3);
    const Dim& steps = x[layer_.batch_first ? 1 : 0];
    const Dim& batch = x[layer_.batch_first ? 0 : 1];
    const Dim hidden = hidden_size(in[kR]);
    const int64_t directions = layer_.directions();
    const Dims state =
        layer_.batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};

    const auto expect = [&](size_t input, std::string_view name, const Dims& dims) {
      require_type(in[input], name, {input == kLengths ? kInt32 : type});
      require_shape(in[input], name, dims);
    };
    expect(kW, "W", weight_dims(hidden, x[2]));
    expect(kR, "R", weight_dims(hidden, hidden));
    expect(kBias, "B", {directions, hidden * (2 * layer_.gates())});
    expect(kLengths, "sequence_lens", {batch});
    expect(kInitialHidden, "initial_h", state);
    expect(kInitialCell, "initial_c", state);
    expect(kPeepholes, "P", {directions, hidden * 3});

    Dims y = state;
    y.insert(y.begin() + (layer_.batch_first ? 1 : 0), steps);
    Facts facts = {{type, y}, {type, state}};
    if (layer_.cell == RecurrentLayer::Cell::kLstm) facts.push_back({type, state});
    return facts;
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t steps = in[kX].dim(layer_.batch_first ? 1 : 0);
    if (in.has(kLengths))
      for (const int32_t length : in[kLengths].elements<int32_t>())
        if (length < 0 || length > steps)
          throw InputError("sequence_lens holds {}, and X has {} steps", length, steps);
    const Tensor w = ready(in[kW]);
    const Tensor r = ready(in[kR]);
    const double cost_each = 2.0 * in[kX].dim(0) * in[kX].dim(1) * (w.size() + r.size());
    parallel_for(layer_.directions(), cost_each, [&](int64_t begin, int64_t end) {
      for (int64_t direction = begin; direction < end; ++direction)
        sweep_direction(layer_, direction, in, w, r, out);
    });
  }

  double cost(InputFacts in, std::span<const Fact>) const override {
    const SymbolicShape x = shape_of_rank(in[kX], "X", 3);
    return 2 * estimated_elements({in[kX].type, Dims{x[0], x[1]}}) *
           (estimated_elements(in[kW]) + estimated_elements(in[kR]));
  }

 private:
  Dim hidden_size(const Fact& r) const {
    const Dim depth = shape_of_rank(r, "R", packed_ ? 5 : 3)[packed_ ? 3 : 2];
    // A size that overflows would pass every check of a shape.
    constexpr int64_t kMostUnits = INT32_MAX;
    const Dim hidden = better(hidden_, depth);
    if (hidden.is_constant() && hidden.constant() > kMostUnits)
      throw LimitError("the hidden size {} is over {}", hidden, kMostUnits);
    return hidden;
  }

  Dims weight_dims(const Dim& hidden, const Dim& depth) const {
    if (packed_) return packed_gates_dims(layer_.directions(), layer_.gates(), hidden, depth);
    return {layer_.directions(), hidden * layer_.gates(), depth};
  }

  Tensor ready(const Tensor& weights) const {
    if (packed_ || weights.type() != kFloat32) return weights;
    const SymbolicShape shape = packed_gates_dims(weights.dim(0), layer_.gates(),
                                                  weights.dim(1) / layer_.gates(), weights.dim(2));
    Tensor packed(kFloat32, *shape.concrete());
    pack_gates(weights, packed);
    return packed;
  }

  RecurrentLayer layer_;
  bool packed_;
  Dim hidden_;
};

}  // namespace

void add_recurrent_ops(OpTable& table) {
  const auto add = [&](const std::string& name, RecurrentLayer::Cell cell, int inputs) {
    table.add<Recurrent>(name,
                         {.inputs = {3, inputs},
                          .traits = kWidens,
                          .note = "`clip` bounds the gates' inputs. A sequence of length 0 in "
                                  "`sequence_lens` ends in a state of zeros."},
                         cell);
    table.add<Recurrent>("troupe.Packed" + name, {.inputs = {3, inputs}}, cell);
  };
  add("RNN", RecurrentLayer::Cell::kPlain, 6);
  add("GRU", RecurrentLayer::Cell::kGru, 6);
  add("LSTM", RecurrentLayer::Cell::kLstm, 8);
  table.add<PackGates>("troupe.PackGates", {.traits = kReadsUnaligned});
}

}  // namespace troupe::core
