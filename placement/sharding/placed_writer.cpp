#include "placement/sharding/placed_writer.hpp"

#include "base/numbers.hpp"

namespace troupe::core {

Fact with_extent(const Fact& whole, Axis axis, int64_t extent) {
  if (!whole.shape.has_rank()) return {whole.type};
  Dims dims = whole.shape.dims();
  dims.at(axis) = extent;
  return {whole.type, dims};
}

Fact fact_of_sum(const Fact& fact) {
  return {is_narrow_float(fact.type) ? kFloat32 : fact.type, fact.shape};
}

VariableId PlacedWriter::constant(const std::shared_ptr<const Weight>& weight,
                                  const std::string& name) {
  const auto [known, is_new] = constants_.try_emplace(weight.get());
  if (is_new) known->second = function_.add_constant(name, weight);
  return known->second;
}

VariableId PlacedWriter::scalar(ElementType type, double number) {
  Tensor tensor(type, {});
  set_number(tensor, 0, number);
  return constant(tensor);
}

VariableId PlacedWriter::add(WorkerId worker, const std::string& name, Operation operation,
                             std::vector<VariableId> inputs, Fact fact) {
  const VariableId output = function_.add_variable(name, std::move(fact));
  nodes_.push_back({{name, scope_, std::move(operation), std::move(inputs), {output}}, worker});
  return output;
}

VariableId PlacedWriter::add_slice(WorkerId worker, VariableId whole, Axis axis, int64_t first,
                                   int64_t count) {
  const Variable source = function_.variables[whole];
  return add(worker, source.name, {"Slice"},
             {whole, list_of(first), list_of(first + count), list_of(axis)},
             with_extent(source.fact, axis, count));
}

VariableId PlacedWriter::converted(WorkerId worker, VariableId id, ElementType type) {
  const Variable source = function_.variables[id];
  if (source.fact.type == type) return id;
  return add(worker, source.name, Operation::cast_to(type), {id}, {type, source.fact.shape});
}

VariableId PlacedWriter::widened(WorkerId worker, VariableId id) {
  return converted(worker, id, fact_of_sum(function_.fact(id)).type);
}

VariableId PlacedWriter::scaled(WorkerId worker, VariableId id, float factor) {
  if (factor == 1) return id;
  const Variable source = function_.variables[id];
  return add(worker, source.name, {"Mul"}, {id, scalar(source.fact.type, factor)},
             source.fact.without_elements());
}

}  // namespace troupe::core
