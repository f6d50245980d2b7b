#include "tests/support/plain_loops.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace troupe::core {
namespace {

using Column = std::vector<Tensor>;

Column unstacked(const Tensor& tensor, int64_t axis) {
  axis = normalize_axis(axis, tensor.rank());
  Shape shape;
  for (int64_t i = 0; i < tensor.rank(); ++i)
    if (i != axis) shape.push_back(tensor.dim(i));
  const int64_t count = tensor.dim(axis);
  const int64_t inner = shape.product(axis, shape.rank());
  Column items;
  for (int64_t k = 0; k < count; ++k) {
    Tensor& item = items.emplace_back(tensor.type(), shape);
    for (int64_t row = 0; row < shape.product(0, axis); ++row)
      copy_elements(tensor, (row * count + k) * inner, item, row * inner, inner);
  }
  return items;
}

// Without items, only the declared type tells what they would have been.
Tensor stacked(const Column& items, int64_t axis, const Fact& declared) {
  std::vector<int64_t> dims;
  if (!items.empty())
    dims.assign(items[0].shape().begin(), items[0].shape().end());
  else if (declared.shape.has_rank())
    for (const Dim& dim : declared.shape.dims())
      dims.push_back(dim.is_constant() ? dim.constant() : 0);
  axis = normalize_axis(axis, std::ssize(dims) + 1);
  const int64_t count = std::ssize(items);
  dims.insert(dims.begin() + axis, count);

  Tensor result(items.empty() ? declared.type : items[0].type(), Shape(dims));
  const int64_t inner = result.shape().product(axis + 1, result.rank());
  for (int64_t k = 0; k < count; ++k) {
    if (items[k].shape() != items[0].shape() || items[k].type() != items[0].type())
      throw ModelError("scan outputs {} and {} differ", items[0], items[k]);
    for (int64_t row = 0; row < result.shape().product(0, axis); ++row)
      copy_elements(items[k], row * inner, result, (row * count + k) * inner, inner);
  }
  return result;
}

// Moves the last results, one for each column, to the columns.
void gather_into(std::vector<Column>& columns, Values& results) {
  const size_t first = results.size() - columns.size();
  for (size_t i = 0; i < columns.size(); ++i) columns[i].push_back(results[first + i].tensor());
  results.resize(first);
}

Tensor as_declared(const Tensor& scalar, const onnx::ValueInfo& input) {
  const bool is_list = input.type.shape.has_rank() && input.type.shape.rank() == 1;
  return is_list ? scalar.reshaped({1}) : scalar;
}

int64_t entry_or_zero(const Operation& operation, std::string_view name, size_t index) {
  const std::vector<int64_t> list = operation.integers(name);
  return list.empty() ? 0 : list.at(index);
}

// Runs a Scan's body over its slices. Returns the columns of its scan outputs.
std::vector<Column> scan_columns(const PlainBody& body, Values& state,
                                 const std::vector<Column>& slices) {
  for (const Column& column : slices)
    if (column.size() != slices[0].size()) throw ModelError("scan inputs differ in length");
  std::vector<Column> columns(body.outputs.size() - state.size());
  for (size_t step = 0; step < slices.at(0).size(); ++step) {
    for (const Column& column : slices) state.emplace_back(column[step]);
    state = body.run(state);
    gather_into(columns, state);
  }
  return columns;
}

// Opset 8 scans each row of a batch, as far as its length says, and pads with zeros.
Values batched_scan(const PlainBody& body, const Values& inputs, const Operation& operation) {
  const size_t state_count = inputs.size() - 1 - operation.integer("num_scan_inputs");
  const Tensor& last = inputs.back().tensor();
  std::vector<Column> rows(body.outputs.size());
  for (int64_t row = 0; row < last.dim(0); ++row) {
    const int64_t length = inputs[0].is_none() ? last.dim(1) : integer_at(inputs[0].tensor(), row);
    Values state;
    std::vector<Column> slices;
    for (size_t i = 1; i < inputs.size(); ++i) {
      const Tensor part = unstacked(inputs[i].tensor(), 0).at(row);
      if (i <= state_count) {
        state.emplace_back(part);
        continue;
      }
      Column& column = slices.emplace_back(unstacked(part, 0));
      column.resize(length);
      if (entry_or_zero(operation, "directions", slices.size() - 1) != 0)
        std::ranges::reverse(column);
    }
    for (Column& column : scan_columns(body, state, slices)) {
      const Fact& declared = body.outputs[state.size()].type;
      column.resize(last.dim(1),
                    column.empty() ? Tensor::zeros(declared.type, declared.shape.concrete().value())
                                   : Tensor::zeros(column[0].type(), column[0].shape()));
      state.emplace_back(stacked(column, 0, declared));
    }
    gather_into(rows, state);
  }
  Values outputs;
  outputs.reserve(rows.size());
  for (const Column& column : rows)
    outputs.emplace_back(stacked(column, 0, body.outputs[outputs.size()].type));
  return outputs;
}

}  // namespace

Values plain_loop(const PlainBody& body, const Values& inputs) {
  const Value limit = inputs.empty() ? Value() : inputs[0];
  const bool has_condition = inputs.size() > 1 && !inputs[1].is_none();
  Value condition =
      has_condition ? inputs[1] : as_declared(Tensor::scalar(true), body.inputs.at(1));
  Values carried(inputs.begin() + std::min<size_t>(inputs.size(), 2), inputs.end());
  std::vector<Column> columns(body.outputs.size() - 1 - carried.size());
  for (int64_t trip = 0; limit.is_none() || trip < to_integer(limit.tensor()); ++trip) {
    if (to_integer(condition.tensor()) == 0) break;
    carried.insert(carried.begin(), {as_declared(Tensor::scalar(trip), body.inputs[0]), condition});
    carried = body.run(carried);
    if (has_condition) condition = carried[0];
    carried.erase(carried.begin());
    gather_into(columns, carried);
  }
  for (const Column& column : columns)
    carried.emplace_back(stacked(column, 0, body.outputs[1 + carried.size()].type));
  return carried;
}

Values plain_scan(const PlainBody& body, const Values& inputs, const Operation& operation) {
  if (operation.version < 9) return batched_scan(body, inputs, operation);
  Values state(inputs.begin(), inputs.end() - operation.integer("num_scan_inputs"));
  std::vector<Column> slices;
  for (size_t i = 0; state.size() + i < inputs.size(); ++i) {
    slices.push_back(unstacked(inputs[state.size() + i].tensor(),
                               entry_or_zero(operation, "scan_input_axes", i)));
    if (entry_or_zero(operation, "scan_input_directions", i) != 0) std::ranges::reverse(slices[i]);
  }
  std::vector<Column> columns = scan_columns(body, state, slices);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (entry_or_zero(operation, "scan_output_directions", i) != 0)
      std::ranges::reverse(columns[i]);
    state.emplace_back(stacked(columns[i], entry_or_zero(operation, "scan_output_axes", i),
                               body.outputs[state.size()].type));
  }
  return state;
}

Values plain_map(const PlainBody& body, const Values& inputs) {
  const size_t length = inputs.at(0).sequence().items.size();
  for (const Value& input : inputs)
    if (input.is_sequence() && input.sequence().items.size() != length)
      throw ModelError("sequences differ in length");
  std::vector<Column> columns(body.outputs.size());
  for (size_t step = 0; step < length; ++step) {
    Values items;
    items.reserve(inputs.size());
    for (const Value& input : inputs)
      items.push_back(input.is_sequence() ? input.sequence().items[step] : input);
    items = body.run(items);
    gather_into(columns, items);
  }
  Values outputs;
  for (const Column& column : columns) {
    const ElementType declared = body.outputs[outputs.size()].type.type;
    outputs.emplace_back(Sequence{column.empty() ? declared : column[0].type(), column});
  }
  return outputs;
}

}  // namespace troupe::core
