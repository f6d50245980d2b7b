#include <unordered_map>

#include "codec/fields.hpp"
#include "codec/plan_codec.hpp"
#include "graph/worker_needs.hpp"

namespace troupe::core {
namespace {

// Below this, a weight's name would be about as long as its elements.
constexpr size_t kSmallestOffered = 128;

struct AttributeWriter {
  schema::Attribute::Builder out;

  void operator()(int64_t value) { out.setInteger(value); }
  void operator()(float value) { out.setReal(value); }
  void operator()(const std::string& value) { out.setText(schema::data_of(value)); }
  void operator()(const Tensor& value) { schema::write_tensor(out.initTensor(), value); }
  void operator()(const std::vector<int64_t>& value) { out.setIntegers(schema::array_of(value)); }
  void operator()(const std::vector<float>& value) { out.setReals(schema::array_of(value)); }
  void operator()(const std::vector<std::string>& value) {
    schema::write_texts(out.initTexts(value.size()), value);
  }
};

void write_operation(schema::Operation::Builder out, const Operation& operation) {
  out.setType(schema::data_of(operation.type));
  out.setDomain(schema::data_of(operation.domain));
  out.setVersion(operation.version);
  out.setOutputCount(operation.output_count);
  auto list = out.initAttributes(operation.attributes.size());
  size_t index = 0;
  for (const auto& [name, attribute] : operation.attributes) {
    list[index].setName(schema::data_of(name));
    std::visit(AttributeWriter{list[index++]}, attribute);
  }
}

void write_node(schema::Node::Builder out, const Node& node) {
  out.setName(schema::data_of(node.name));
  out.setScope(schema::data_of(node.scope));
  write_operation(out.initOperation(), node.operation);
  out.setInputs(schema::array_of(node.inputs));
  out.setOutputs(schema::array_of(node.outputs));
  out.setCall(static_cast<uint8_t>(node.call));
  auto arms = out.initArms(node.arms.size());
  for (size_t i = 0; i < node.arms.size(); ++i) {
    arms[i].setFunction(node.arms[i].function);
    arms[i].setArguments(schema::array_of(node.arms[i].arguments));
    arms[i].setClosureFunction(node.arms[i].closure_function);
    arms[i].setCaptureCount(node.arms[i].capture_count);
  }
}

class PlanWriter {
 public:
  EncodedPlan write(const Plan& plan, const Wiring& wiring, WorkerId worker) && {
    for (const auto& weight : weights_of(plan, wiring, worker)) number_with_sources(weight.get());
    const size_t needed = weights_.size();

    capnp::MallocMessageBuilder builder;
    auto root = builder.initRoot<schema::Plan>();
    root.setWorkerCount(plan.worker_count);
    root.setClosureWorker(plan.closure_worker);
    auto functions = root.initFunctions(plan.functions.size());
    for (size_t id = 0; id < plan.functions.size(); ++id)
      write_function(functions[id], plan.program.functions[id], plan.functions[id]);
    auto weights = root.initWeights(weights_.size());
    for (size_t i = 0; i < weights_.size(); ++i) write_weight(weights[i], *weights_[i], i < needed);
    return {schema::flatten(builder), std::move(offered_)};
  }

 private:
  int32_t number(const Weight* weight) {
    if (weight == nullptr) return -1;
    const auto [found, is_new] = numbers_.try_emplace(weight, weights_.size());
    if (is_new) weights_.push_back(weight);
    return found->second;
  }

  void number_with_sources(const Weight* weight) {
    if (weight == nullptr || numbers_.contains(weight)) return;
    if (!WeightPart::of(*weight))
      for (const auto& source : weight->sources) number_with_sources(source.get());
    number(weight);
  }

  void write_function(schema::Function::Builder out, const Function& function,
                      const FunctionPlan& placed) {
    out.setParameterCount(function.parameter_count);
    auto weights = out.initWeights(function.variables.size());
    for (size_t v = 0; v < function.variables.size(); ++v)
      weights.set(v, number(function.variables[v].weight.get()));
    auto nodes = out.initNodes(function.nodes.size());
    for (size_t i = 0; i < function.nodes.size(); ++i) {
      write_node(nodes[i], function.nodes[i]);
      nodes[i].setWorker(placed.workers[i]);
    }
    out.setResults(schema::array_of(function.results));
    out.setControlNodes(placed.control_nodes);
    out.setSizes(schema::array_of(placed.sizes));
    out.setClosures(schema::array_of(placed.closures));
  }

  void write_weight(schema::Weight::Builder out, const Weight& weight, bool needed) {
    out.setType(static_cast<uint8_t>(weight.type));
    out.setShape(schema::array_of(weight.shape));
    const std::optional<WeightPart> part = WeightPart::of(weight);
    if (!needed) {
      out.setElsewhere();
    } else if (!part) {
      auto derived = out.initDerived();
      write_operation(derived.initRecipe(), weight.recipe);
      auto sources = derived.initSources(weight.sources.size());
      for (size_t i = 0; i < weight.sources.size(); ++i)
        sources.set(i, number(weight.sources[i].get()));
    } else if (weight.type == kString || weight.byte_size() < kSmallestOffered) {
      schema::write_tensor(out.initIncluded(), part->tensor());
    } else {
      out.setOffered(offered_.size());
      offered_.push_back(*part);
    }
  }

  std::vector<const Weight*> weights_;
  std::unordered_map<const Weight*, int32_t> numbers_;
  std::vector<WeightPart> offered_;
};

}  // namespace

EncodedPlan encode_plan(const Plan& plan, const Wiring& wiring, WorkerId worker) {
  return PlanWriter().write(plan, wiring, worker);
}

}  // namespace troupe::core
