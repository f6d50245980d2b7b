#include "formats/checkpoint/checkpoint_weights.hpp"

#include "base/numbers.hpp"
#include "base/rounding.hpp"
#include "graph/derived_weights.hpp"

namespace troupe::core {
namespace {

// Safetensors hold a quantised matrix under these endings of its name.
constexpr const char* kMxfp4Codes = "_blocks";
constexpr const char* kMxfp4Exponents = "_scales";
constexpr const char* kFloat8Scales = "_scale_inv";

std::optional<Shape> float8_block_in(const Json& quantization) {
  if (quantization.is_null()) return std::nullopt;
  const auto setting = [&](const char* name) {
    return quantization.contains(name) ? quantization[name] : Json();
  };
  const Json method = setting("quant_method");
  if (method == "mxfp4") return std::nullopt;
  if (method != "fp8")
    throw ModelError(
        "the quant_method {} is not supported, only \"fp8\" and \"mxfp4\"\n"
        "  hint: use the model's plain weights, or a GGUF of it",
        to_line(method));
  const Json block = setting("weight_block_size");
  const auto is_size = [](const Json& size) {
    return size.is_number_integer() && size >= 1 && size <= INT32_MAX;
  };
  if (!block.is_array() || block.size() != 2 || !is_size(block[0]) || !is_size(block[1]))
    throw ModelError("fp8 is supported with a weight_block_size of two sizes, not {}",
                     to_line(block));
  return Shape{block[0].get<int64_t>(), block[1].get<int64_t>()};
}

int64_t row_count_of(const Shape& shape) {
  return shape.product(0, shape.rank() - 1);
}

Shape without_ones(const Shape& shape) {
  Shape result;
  for (const int64_t size : shape)
    if (size != 1) result.push_back(size);
  return result;
}

bool has_plain_floats(const ListedTensor& tensor) {
  return tensor.type == kFloat32 || tensor.type == kFloat16 || tensor.type == kBfloat16;
}

std::string place_of(const ListedTensor& tensor) {
  return tensor.file ? tensor.file->path().string() : "the config";
}

[[noreturn]] void refuse_stored_type(const std::string& name, const ListedTensor& tensor) {
  throw ModelError("{}: tensor \"{}\" is of type {}, which is not supported", place_of(tensor),
                   name, tensor.type_name);
}

WeightPointer stored_as(const ListedTensor& tensor, ElementType type, const Shape& shape) {
  return Weight::of(tensor.file ? tensor.file->lend(type, shape, tensor.bytes)
                                : Tensor(type, shape, tensor.bytes.data(), tensor.zeros));
}

WeightPointer rows_of_bytes(const ListedTensor& tensor, int64_t rows) {
  return stored_as(tensor, kUint8, {rows, std::ssize(tensor.bytes) / rows});
}

Matrix matrix_of_blocks(const std::string& name, const BlockFormat& format, int64_t depth,
                        std::vector<WeightPointer> parts) {
  return Matrix::quantized(name, PanelLayout::of_blocks(format, depth),
                           Operation::own("PackBlocks", {{"format", std::string(format.name)}}),
                           std::move(parts));
}

}  // namespace

CheckpointWeights::CheckpointWeights(TensorList list, const Json& quantization)
    : list_(std::move(list)), float8_block_(float8_block_in(quantization)) {}

CheckpointWeights CheckpointWeights::blank(ElementType float_type, const Json& quantization) {
  CheckpointWeights weights({}, quantization);
  weights.blanks_.emplace(
      float_type, quantization.is_null() ? "" : quantization["quant_method"].get<std::string>());
  return weights;
}

bool CheckpointWeights::has(const std::string& name) const {
  return list_.tensors.contains(name) || list_.tensors.contains(name + kMxfp4Codes);
}

std::vector<std::string> CheckpointWeights::unused() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : list_.tensors)
    if (!used_.contains(name)) names.push_back(name);
  return names;
}

const ListedTensor& CheckpointWeights::take(const std::string& name, const Shape& shape) {
  if (blanks_ && !list_.tensors.contains(name)) list_.tensors[name] = blanks_->make(name, shape);
  const auto found = list_.tensors.find(name);
  if (found == list_.tensors.end()) throw ModelError("the checkpoint has no tensor \"{}\"", name);
  const ListedTensor& tensor = found->second;
  if (without_ones(tensor.shape) != without_ones(shape) || shape.element_count() == 0)
    throw ModelError("{}: tensor \"{}\" has the shape {}, but the model's settings call for {}",
                     place_of(tensor), name, tensor.shape, shape);
  used_.insert(name);
  return tensor;
}

Operand CheckpointWeights::floats(const std::string& name, const Shape& shape) {
  // Rewrites and shape rules see the elements of a stored weight, but not those of a derived one.
  constexpr int64_t kMostReadAtOnce = 16 << 10;
  const ListedTensor& tensor = take(name, shape);
  if (!has_plain_floats(tensor)) {
    const WeightPointer rows = rows_of(name, tensor.shape).floats()->weight;
    const Tensor sizes = Tensor::list(std::vector(shape.begin(), shape.end()));
    return constant_operand(
        name, derived_weight(kFloat32, shape, {"Reshape"}, {rows, Weight::of(sizes)}));
  }
  if (shape.element_count() <= kMostReadAtOnce)
    return constant_operand(name, Weight::of(read_floats(name, shape)));
  return constant_operand(name, as_float32(stored_as(tensor, tensor.type, shape)));
}

Tensor CheckpointWeights::read_floats(const std::string& name, const Shape& shape) {
  const ListedTensor& tensor = take(name, shape);
  if (!has_plain_floats(tensor)) refuse_stored_type(name, tensor);
  if (!tensor.file) return Tensor::zeros(kFloat32, shape);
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
  if (is_mxfp4(name)) return mxfp4_rows(name, shape);
  const ListedTensor& tensor = take(name, shape);
  if (shape.rank() == 0) refuse_stored_type(name, tensor);
  const int64_t rows = row_count_of(shape);
  if (has_plain_floats(tensor))
    return Matrix::of_floats(name, stored_as(tensor, tensor.type, {rows, shape.back()}));
  if (tensor.type == kFloat8E4M3Fn && float8_block_ && shape.rank() > 1)
    return float8_rows(name, shape);
  if (tensor.format == nullptr || tensor.shape.back() != shape.back())
    refuse_stored_type(name, tensor);
  return matrix_of_blocks(name, *tensor.format, shape.back(), {rows_of_bytes(tensor, rows)});
}

bool CheckpointWeights::is_mxfp4(const std::string& name) const {
  return blanks_ ? blanks_->is_mxfp4(name) : list_.tensors.contains(name + kMxfp4Codes);
}

Matrix CheckpointWeights::mxfp4_rows(const std::string& name, const Shape& shape) {
  const BlockFormat& format = *BlockFormat::named(kSafetensorsMxfp4);
  if (shape.back() % format.weights != 0)
    throw ModelError("the rows of tensor \"{}\", {}, are not whole MXFP4 blocks", name, shape);
  const auto part = [&](const std::string& part_name, int64_t bytes_in_block) {
    Shape part_shape = shape;
    part_shape[shape.rank() - 1] /= format.weights;
    part_shape.push_back(bytes_in_block);
    const ListedTensor& tensor = take(part_name, part_shape);
    if (tensor.type != kUint8 && tensor.type != kFloat8E8M0) refuse_stored_type(part_name, tensor);
    return rows_of_bytes(tensor, row_count_of(shape));
  };
  return matrix_of_blocks(
      name, format, shape.back(),
      {part(name + kMxfp4Codes, format.file_bytes), part(name + kMxfp4Exponents, 1)});
}

// The scales are repeated for each row, so that rows can be taken without regard to their blocks.
Matrix CheckpointWeights::float8_rows(const std::string& name, const Shape& shape) {
  const int64_t row_axis = shape.rank() - 2;
  Shape blocks = shape;
  for (const int64_t axis : {0, 1})
    blocks[row_axis + axis] = divide_up(shape[row_axis + axis], (*float8_block_)[axis]);
  const ListedTensor& listed = take(name + kFloat8Scales, blocks);
  if (!has_plain_floats(listed)) refuse_stored_type(name + kFloat8Scales, listed);
  const WeightPointer scales =
      gathered(as_float32(stored_as(listed, listed.type, {row_count_of(blocks), blocks.back()})), 0,
               scale_rows(shape.product(0, row_axis), shape[row_axis]));
  const WeightPointer values =
      stored_as(take(name, shape), kFloat8E4M3Fn, {row_count_of(shape), shape.back()});
  const int64_t block = float8_block_->back();
  return Matrix::quantized(name, PanelLayout::of_float8(shape.back(), block),
                           Operation::own("PackFloat8", {{"block", block}}), {values, scales});
}

// For each row of these matrices, its row of scales. Thousands of experts share one such list.
const Tensor& CheckpointWeights::scale_rows(int64_t matrices, int64_t rows) {
  Tensor& list = scale_rows_[{matrices, rows}];
  if (list) return list;
  const int64_t block = (*float8_block_)[0];
  list = Tensor(kInt64, {matrices * rows});
  for (int64_t i = 0; i < list.size(); ++i)
    list.mutable_data<int64_t>()[i] = i / rows * divide_up(rows, block) + i % rows / block;
  return list;
}

bool CheckpointWeights::is_transposed(const std::string& name, Axes axes) const {
  return axes == Axes::kInputsFirst && !is_mxfp4(name);
}

Matrix CheckpointWeights::matrix(const std::string& name, int64_t outputs, int64_t inputs,
                                 Axes axes) {
  if (is_transposed(name, axes)) return rows_of(name, {inputs, outputs}).transposed();
  return rows_of(name, {outputs, inputs});
}

std::vector<Matrix> CheckpointWeights::matrices(const std::string& name, int64_t count,
                                                int64_t outputs, int64_t inputs, Axes axes) {
  const bool transposes = is_transposed(name, axes);
  const int64_t rows = transposes ? inputs : outputs;
  const Matrix all = rows_of(name, {count, rows, transposes ? outputs : inputs});
  std::vector<Matrix> result;
  result.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    const Matrix one = all.rows(i * rows, rows);
    result.push_back(transposes ? one.transposed() : one);
  }
  return result;
}

}  // namespace troupe::core
