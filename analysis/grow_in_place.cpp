#include "analysis/grow_in_place.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/growing_caches.hpp"
#include "compute/kernel.hpp"
#include "compute/ops/attention/fused_attention.hpp"

namespace troupe::core {
namespace {

Fact length_fact() {
  return {kInt64, Shape{1}};
}

// Rebuilds a function's list of nodes, with new ones before some of the old.
class NodeWriter {
 public:
  explicit NodeWriter(Function& function) : function_(function) {}

  template <class Change>
  void rewrite_each(const Change& change) {
    for (Node& node : std::exchange(function_.nodes, {})) {
      current_ = &node;
      change(node);
      function_.nodes.push_back(std::move(node));
    }
  }

  std::vector<VariableId> add(Operation operation, std::vector<VariableId> inputs) {
    Facts facts;
    for (VariableId id : inputs) facts.push_back(function_.fact(id));
    std::vector<VariableId> outputs;
    for (const Fact& fact : Kernel(operation).infer(facts))
      outputs.push_back(function_.add_variable(current_->name, fact.without_elements()));
    function_.nodes.push_back(
        {current_->name, current_->scope, std::move(operation), std::move(inputs), outputs});
    return outputs;
  }

  VariableId constant(const Tensor& tensor) {
    return function_.add_constant("constant", Weight::of(tensor));
  }

 private:
  Function& function_;
  const Node* current_ = nullptr;
};

// Rewrites the loop itself. The lengths are its last variables, until they become parameters.
class CacheGrower {
 public:
  CacheGrower(Function& function, const std::vector<GrowingCache>& caches)
      : function_(function), writer_(function) {
    for (const GrowingCache& cache : caches) {
      const VariableId length = function.add_variable("length", length_fact());
      parameter_lengths_.push_back(length);
      buffers_[cache.parameter] = buffers_[cache.named] = {cache.parameter, length, cache.axis};
      buffers_[cache.grown] = {cache.grown, function.add_variable("length", length_fact()),
                               cache.axis};
      function.variables[cache.parameter].fact = function.fact(cache.named);
      add_room(cache.parameter, cache.axis);
      add_room(cache.grown, cache.axis);
    }
  }

  void rewrite_kernels() {
    writer_.rewrite_each([&](Node& node) {
      const auto reads_buffer = [&](size_t input) { return buffers_.contains(node.inputs[input]); };
      if (node.operation.is_own("Sizes")) read_lengths(node);
      if (node.operation.is("Concat") && reads_buffer(0)) append(node);
      if (node.operation.is_own("FusedAttention") && reads_buffer(1)) hide_room(node);
    });
  }

  const std::vector<VariableId>& parameter_lengths() const { return parameter_lengths_; }
  // kOmitted for what is no buffer.
  VariableId length_of(VariableId id) const {
    return buffers_.contains(id) ? buffers_.at(id).length : kOmitted;
  }

 private:
  struct Roomy {
    VariableId buffer;
    VariableId length;
    int64_t axis;
  };

  void add_room(VariableId id, int64_t axis) {
    Fact& fact = function_.variables[id].fact;
    Dims dims = fact.shape.dims();
    dims[axis] = dims[axis] + Dim::symbol(fmt::format("?room{}", id));
    fact.shape = std::move(dims);
  }

  void append(Node& concat) {
    const Roomy& before = buffers_.at(concat.inputs[0]);
    concat.operation = Operation::own("Append", {{"axis", before.axis}}, 2);
    concat.inputs = {before.buffer, before.length, concat.inputs[1]};
    concat.outputs.push_back(length_of(concat.outputs[0]));
  }

  // Sizes are read from tensors, so a length becomes the first axis of an empty one.
  void read_lengths(Node& sizes) {
    std::vector<int64_t> axes = sizes.operation.integers("axes");
    for (size_t i = 0; i < std::min(axes.size(), sizes.inputs.size()); ++i) {
      const auto found = buffers_.find(sizes.inputs[i]);
      if (found == buffers_.end()) continue;
      const auto [buffer, length, axis] = found->second;
      sizes.inputs[i] = buffer;
      if (normalize_axis(axes[i], function_.fact(buffer).shape.rank()) != axis) continue;
      if (!extents_.contains(length)) {
        const VariableId zero = writer_.constant(Tensor::list<int64_t>({0}));
        const auto shape = writer_.add({"Concat", {{"axis", int64_t{0}}}}, {length, zero});
        extents_[length] = writer_.add({"ConstantOfShape"}, shape)[0];
        function_.variables[extents_[length]].fact.shape = Dims{Dim::unknown(), 0};
      }
      sizes.inputs[i] = extents_[length];
      axes[i] = 0;
    }
    sizes.operation.attributes["axes"] = std::move(axes);
  }

  // The first mask is always there, since spreading it checks that keys and values are as many.
  void hide_room(Node& attention) {
    using namespace fused_attention;
    std::vector<VariableId>& inputs = attention.inputs;
    inputs.resize(kKeyCount, kOmitted);
    for (size_t i = kFirstMask; i < kKeyCount; ++i)
      if (i == kFirstMask || inputs[i] != kOmitted)
        inputs[i] = spread_mask(inputs[i], inputs[kKey], inputs[kValue]);
    inputs.push_back(length_of(inputs[kKey]));
  }

  // Layers share the runs of their mask, and each spreads them for itself, wherever it is placed.
  VariableId spread_mask(VariableId mask, VariableId key, VariableId value) {
    std::vector<VariableId>& runs = mask_runs_[mask];
    if (runs.empty())
      runs = writer_.add(Operation::own("MaskRuns", {}, 2),
                         {mask != kOmitted ? mask : writer_.constant(Tensor::scalar(0.0F))});
    const Roomy& keys = buffers_.at(key);
    return writer_.add(Operation::own("SpreadMask", {{"axis", keys.axis}}),
                       {runs[0], runs[1], keys.buffer, keys.length, length_of(value)})[0];
  }

  Function& function_;
  NodeWriter writer_;
  std::vector<VariableId> parameter_lengths_;
  std::map<VariableId, Roomy> buffers_;
  std::map<VariableId, VariableId> extents_;
  std::map<VariableId, std::vector<VariableId>> mask_runs_;
};

// Any other tensor is a buffer without room, so its size is its length.
void pass_lengths(Program& program, FunctionId loop, const std::vector<GrowingCache>& caches,
                  const CacheGrower& grower) {
  for (FunctionId id = 0; id < std::ssize(program.functions); ++id) {
    NodeWriter writer(program.functions[id]);
    writer.rewrite_each([&](Node& call) {
      for (Arm& arm : call.arms) {
        if (arm.function != loop) continue;
        for (const GrowingCache& cache : caches) {
          const VariableId argument = call.inputs[arm.arguments[cache.parameter]];
          VariableId length = id == loop ? grower.length_of(argument) : kOmitted;
          if (length == kOmitted)
            length = writer.add({"Shape", {{"start", cache.axis}, {"end", cache.axis + 1}}},
                                {argument})[0];
          arm.arguments.push_back(static_cast<int32_t>(call.inputs.size()));
          call.inputs.push_back(length);
        }
      }
    });
  }
}

void make_parameters(Function& function, const std::vector<VariableId>& added) {
  std::vector<VariableId> order(function.parameter_count);
  std::iota(order.begin(), order.end(), 0);
  order.insert(order.end(), added.begin(), added.end());
  for (VariableId id = function.parameter_count; id < std::ssize(function.variables); ++id)
    if (!std::ranges::binary_search(added, id)) order.push_back(id);
  function.parameter_count += std::ssize(added);

  std::vector<Variable> variables;
  std::vector<VariableId> new_ids(order.size());
  for (VariableId id : order) {
    new_ids[id] = static_cast<VariableId>(variables.size());
    variables.push_back(std::move(function.variables[id]));
  }
  function.variables = std::move(variables);
  const auto renumber = [&](std::vector<VariableId>& ids) {
    for (VariableId& id : ids)
      if (id != kOmitted) id = new_ids[id];
  };
  for (Node& node : function.nodes) {
    renumber(node.inputs);
    renumber(node.outputs);
  }
  renumber(function.results);
}

}  // namespace

int64_t grow_in_place(Program& program) {
  int64_t count = 0;
  for (FunctionId id = 0; id < std::ssize(program.functions); ++id) {
    const std::vector<GrowingCache> caches = growing_caches(program, id);
    if (caches.empty()) continue;
    CacheGrower grower(program.functions[id], caches);
    grower.rewrite_kernels();
    pass_lengths(program, id, caches, grower);
    make_parameters(program.functions[id], grower.parameter_lengths());
    count += std::ssize(caches);
  }
  return count;
}

}  // namespace troupe::core
