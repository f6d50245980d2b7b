#include "formats/mindir/node_writer.hpp"

#include "base/numbers.hpp"

namespace troupe::core::mindir {

Operand NodeWriter::apply(std::string type, Operands inputs, Attributes attributes) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  return function_.apply({name_}, {std::move(type), std::move(attributes)}, std::move(inputs));
}

Operands NodeWriter::apply(Operation operation, Operands inputs) {
  return function_.add_node({name_, std::move(operation)}, std::move(inputs));
}

Operand NodeWriter::cast(Operand operand, ElementType type) {
  return apply(Operation::cast_to(type), {std::move(operand)})[0];
}

Operand NodeWriter::read(const Term& term) {
  if (term.kind == Kind::kTuple)
    return read_vector(term, term.items().empty() ? kInt64 : term.items().front().element);
  if (term.kind == Kind::kUnsupported)
    throw ModelError("it takes a value that Troupe does not compute, such as a layer's statistics");
  if (!term.is_leaf()) throw ModelError("it takes None or a function where a tensor is needed");
  if (term.storage == nullptr) return term.operand;
  storages_read_.push_back(term.storage);
  return memory_.read(*term.storage);
}

Operand NodeWriter::read(const Term& term, ElementType type) {
  if (term.kind == Kind::kTuple) return read_vector(term, type);
  return term.element == type ? read(term) : cast(read(term), type);
}

Operand NodeWriter::read_sizes(const Term& term) {
  const bool is_one_number = term.kind != Kind::kOpenTuple && term.shape == SymbolicShape::scalar();
  return read(is_one_number ? Term::tuple({term}) : term, kInt64);
}

Operand NodeWriter::read_vector(const Term& tuple, ElementType type) {
  if (type == kInt64 && tuple.is_constant()) return constant(tuple.integers());
  if (tuple.items().empty()) return constant(Tensor::zeros(type, {0}));
  Operands items;
  for (const Term& item : tuple.items())
    items.push_back(apply("Reshape", {read(item, type), constant(Integers{1})}));
  return apply("Concat", std::move(items), {{"axis", int64_t{0}}});
}

Operand constant(const Tensor& tensor) {
  return constant_operand("constant", Weight::of(tensor));
}

Operand constant(const Integers& vector) {
  return constant(Tensor::list(vector));
}

Operand constant(double number, ElementType type) {
  Tensor scalar(type, {});
  set_number(scalar, 0, number);
  return constant(scalar);
}

}  // namespace troupe::core::mindir
