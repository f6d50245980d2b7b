#include "formats/checkpoint/checkpoint_weights.hpp"

#include <algorithm>

#include "base/numbers.hpp"
#include "graph/derived_weights.hpp"

namespace troupe::core {
namespace {

Shape without_ones(const Shape& shape) {
  Shape result;
  for (const int64_t size : shape)
    if (size != 1) result.push_back(size);
  return result;
}

bool has_plain_floats(const ListedTensor& tensor) {
  return tensor.type == kFloat32 || tensor.type == kFloat16 || tensor.type == kBfloat16;
}

[[noreturn]] void refuse_stored_type(const std::string& name, const ListedTensor& tensor) {
  throw ModelError("{}: tensor \"{}\" is of type {}, which is not supported",
                   tensor.file->path().string(), name, tensor.type_name);
}

Matrix::Part stored_as(const ListedTensor& tensor, ElementType type, const Shape& shape) {
  return Weight::of(tensor.file->lend(type, shape, tensor.bytes));
}

}  // namespace

CheckpointWeights::CheckpointWeights(TensorList list, const Json& quantization)
    : list_(std::move(list)) {
  if (!quantization.is_null()) throw ModelError("quantization_config is not supported");
}

bool CheckpointWeights::has(const std::string& name) const {
  return list_.tensors.contains(name);
}

std::vector<std::string> CheckpointWeights::unused() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : list_.tensors)
    if (!used_.contains(name)) names.push_back(name);
  return names;
}

const ListedTensor& CheckpointWeights::take(const std::string& name, const Shape& shape) {
  const auto found = list_.tensors.find(name);
  if (found == list_.tensors.end()) throw ModelError("the checkpoint has no tensor \"{}\"", name);
  const ListedTensor& tensor = found->second;
  if (without_ones(tensor.shape) != without_ones(shape) || shape.element_count() == 0)
    throw ModelError("{}: tensor \"{}\" has the shape {}, but the model's settings call for {}",
                     tensor.file->path().string(), name, tensor.shape, shape);
  used_.insert(name);
  return tensor;
}

Operand CheckpointWeights::floats(const std::string& name, const Shape& shape) {
  // Rewrites and shape rules see the elements of a stored weight, but not those of a derived one.
  constexpr int64_t kMostReadAtOnce = 16 << 10;
  const ListedTensor& tensor = take(name, shape);
  if (!has_plain_floats(tensor)) refuse_stored_type(name, tensor);
  if (shape.element_count() <= kMostReadAtOnce)
    return constant_operand(name, Weight::of(read_floats(name, shape)));
  return constant_operand(name, as_float32(stored_as(tensor, tensor.type, shape)));
}

Tensor CheckpointWeights::read_floats(const std::string& name, const Shape& shape) {
  const ListedTensor& tensor = take(name, shape);
  if (!has_plain_floats(tensor)) refuse_stored_type(name, tensor);
  return tensor.file->read_unchanged([&] {
    const Tensor stored = Tensor(tensor.type, shape, tensor.bytes.data(), nullptr).clone();
    tensor.file->add_to_outline(tensor.bytes);
    Tensor floats(kFloat32, shape);
    for (int64_t i = 0; i < floats.size(); ++i)
      floats.mutable_data<float>()[i] = static_cast<float>(number_at(stored, i));
    return floats;
  });
}

Matrix CheckpointWeights::rows_of(const std::string& name, const Shape& shape) {
  const ListedTensor& tensor = take(name, shape);
  const int64_t rows = shape.product(0, shape.rank() - 1);
  if (!has_plain_floats(tensor)) refuse_stored_type(name, tensor);
  return Matrix::of_floats(name, stored_as(tensor, tensor.type, {rows, shape.back()}));
}

Matrix CheckpointWeights::matrix(const std::string& name, int64_t outputs, int64_t inputs,
                                 Axes axes) {
  if (axes == Axes::kInputsFirst) return rows_of(name, {inputs, outputs}).transposed();
  return rows_of(name, {outputs, inputs});
}

std::vector<Matrix> CheckpointWeights::matrices(const std::string& name, int64_t count,
                                                int64_t outputs, int64_t inputs, Axes axes) {
  const bool is_transposed = axes == Axes::kInputsFirst;
  const int64_t rows = is_transposed ? inputs : outputs;
  const Matrix all = rows_of(name, {count, rows, is_transposed ? outputs : inputs});
  std::vector<Matrix> result;
  for (int64_t i = 0; i < count; ++i) {
    const Matrix one = all.rows(i * rows, rows);
    result.push_back(is_transposed ? one.transposed() : one);
  }
  return result;
}

}  // namespace troupe::core
