#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"
#include "codec/fields.hpp"
#include "codec/plan_codec.hpp"
#include "graph/validate.hpp"

namespace troupe::core {
namespace {

using Weights = std::vector<std::shared_ptr<const Weight>>;

Attribute read_attribute(schema::Attribute::Reader in) {
  switch (in.which()) {
    case schema::Attribute::INTEGER:
      return in.getInteger();
    case schema::Attribute::REAL:
      return in.getReal();
    case schema::Attribute::TEXT:
      return schema::text_of(in.getText());
    case schema::Attribute::TENSOR:
      return schema::read_tensor(in.getTensor());
    case schema::Attribute::INTEGERS:
      return schema::vector_of<int64_t>(in.getIntegers());
    case schema::Attribute::REALS:
      return schema::vector_of<float>(in.getReals());
    case schema::Attribute::TEXTS:
      return schema::read_texts(in.getTexts());
  }
  throw ClusterError("an attribute is of an unknown kind");
}

Operation read_operation(schema::Operation::Reader in) {
  Operation operation{schema::text_of(in.getType()),
                      {},
                      schema::text_of(in.getDomain()),
                      in.getVersion(),
                      in.getOutputCount()};
  for (const schema::Attribute::Reader attribute : in.getAttributes())
    operation.attributes[schema::text_of(attribute.getName())] = read_attribute(attribute);
  return operation;
}

std::shared_ptr<const Weight> weight_numbered(const Weights& weights, int32_t number) {
  if (number >= std::ssize(weights)) throw ClusterError("a plan names a weight that it lacks");
  return number < 0 ? nullptr : weights[number];
}

Weight read_weight(schema::Weight::Reader in, const Weights& earlier,
                   std::span<const Tensor> offered) {
  Weight weight{element_type_numbered(in.getType()), schema::shape_of(in.getShape())};
  if (in.isIncluded()) weight.stored = schema::read_tensor(in.getIncluded());
  if (in.isOffered()) {
    if (in.getOffered() >= offered.size() || !offered[in.getOffered()])
      throw ClusterError("a plan names a weight that has not arrived");
    weight.stored = offered[in.getOffered()];
  }
  if (weight.stored &&
      (weight.stored.type() != weight.type || weight.stored.shape() != weight.shape))
    throw ClusterError("a weight is not what the plan says");
  if (in.isDerived()) {
    weight.recipe = read_operation(in.getDerived().getRecipe());
    for (int32_t source : in.getDerived().getSources())
      weight.sources.push_back(weight_numbered(earlier, source));
  }
  return weight;
}

Weights read_weights(capnp::List<schema::Weight>::Reader list, std::span<const Tensor> offered) {
  // Weights free their sources by recursion.
  constexpr int kDeepestRecipe = 4096;
  constexpr int kMostRecipeOutputs = 16;
  Weights weights;
  std::unordered_map<const Weight*, int> depths;
  for (const schema::Weight::Reader in : list) {
    auto weight = std::make_shared<const Weight>(read_weight(in, weights, offered));
    int depth = 0;
    for (const auto& source : weight->sources) depth = std::max(depth, depths[source.get()] + 1);
    if (depth > kDeepestRecipe)
      throw LimitError("a weight is derived in more than {} steps", kDeepestRecipe);
    if (const int count = weight->recipe.output_count; count < 1 || count > kMostRecipeOutputs)
      throw ClusterError("a weight's recipe has {} outputs", count);
    depths[weight.get()] = depth;
    weights.push_back(std::move(weight));
  }
  return weights;
}

Node read_node(schema::Node::Reader in) {
  Node node{schema::text_of(in.getName()),
            schema::text_of(in.getScope()),
            read_operation(in.getOperation()),
            schema::vector_of<int32_t>(in.getInputs()),
            schema::vector_of<int32_t>(in.getOutputs()),
            static_cast<CallKind>(in.getCall())};
  for (const schema::Arm::Reader arm : in.getArms())
    node.arms.push_back({arm.getFunction(), schema::vector_of<int32_t>(arm.getArguments()),
                         arm.getClosureFunction(), arm.getCaptureCount()});
  return node;
}

void read_function(schema::Function::Reader in, const Weights& weights, Plan& plan) {
  Function& function = plan.program.functions.emplace_back();
  FunctionPlan& placed =
      plan.functions.emplace_back(FunctionPlan{{},
                                               in.getControlNodes(),
                                               schema::vector_of<int32_t>(in.getSizes()),
                                               schema::vector_of<int32_t>(in.getClosures())});
  function.parameter_count = in.getParameterCount();
  for (int32_t number : in.getWeights())
    function.variables.push_back({.weight = weight_numbered(weights, number)});
  for (const schema::Node::Reader node : in.getNodes()) {
    function.nodes.push_back(read_node(node));
    placed.workers.push_back(node.getWorker());
  }
  function.results = schema::vector_of<int32_t>(in.getResults());
}

}  // namespace

Plan decode_plan(std::span<const std::byte> bytes, std::span<const Tensor> offered) {
  Plan plan;
  schema::read_flat(bytes, [&](capnp::MessageReader& reader) {
    const auto root = reader.getRoot<schema::Plan>();
    plan.worker_count = root.getWorkerCount();
    plan.closure_worker = root.getClosureWorker();
    const Weights weights = read_weights(root.getWeights(), offered);
    for (const schema::Function::Reader function : root.getFunctions())
      read_function(function, weights, plan);
  });
  validate(plan);
  return plan;
}

}  // namespace troupe::core
