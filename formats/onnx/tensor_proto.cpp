#include "formats/onnx/tensor_proto.hpp"

#include <optional>

#include <protozero/pbf_writer.hpp>

#include "base/numbers.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/message.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace troupe::core::onnx {
namespace {

// All of a TensorProto but its typed fields, which cannot be read before the type is known.
struct TensorHeader {
  std::string name;
  int64_t type = 0;
  Shape shape;
  std::optional<std::string_view> raw;
  bool is_external = false;
  ExternalData::Entries external;
};

TensorHeader read_tensor_header(std::string_view proto) {
  TensorHeader header;
  for (Message fields(proto); fields.next();) {
    switch (fields.field()) {
      case TensorField::kDims:
        fields.each_integer([&](int64_t size) { header.shape.push_back(size); });
        break;
      case TensorField::kType:
        header.type = fields.integer();
        break;
      case TensorField::kName:
        header.name = fields.text();
        break;
      case TensorField::kRaw:
        header.raw = fields.bytes();
        break;
      case TensorField::kLocation:
        header.is_external = fields.integer() != 0;
        break;
      case TensorField::kExternalData:
        if (auto entry = fields.entry();
            entry.first == "location" || entry.first == "offset" || entry.first == "length")
          header.external[entry.first] = std::move(entry.second);
        break;
      case TensorField::kSegment:
        throw ModelError("a tensor in segments is not supported");
      default:
        break;
    }
  }
  return header;
}

uint32_t typed_field_of(ElementType type) {
  if (type == kFloat32 || type == kComplex64) return TensorField::kFloats;
  if (type == kFloat64 || type == kComplex128) return TensorField::kDoubles;
  if (type == kUint32 || type == kUint64) return TensorField::kUint64s;
  return type == kInt64 ? TensorField::kInt64s : TensorField::kInt32s;
}

Tensor read_string_field(std::string_view proto, const Shape& shape) {
  int64_t count = 0;
  for (Message fields(proto); fields.next();)
    if (fields.field() == TensorField::kStrings) ++count;
  if (count != shape.element_count())
    throw ModelError("string{} takes {} strings, but there are {}", shape, shape.element_count(),
                     count);
  Tensor tensor(kString, shape);
  auto* next = tensor.mutable_data<std::string>();
  for (Message fields(proto); fields.next();)
    if (fields.field() == TensorField::kStrings) *next++ = fields.text();
  return tensor;
}

// Every typed field holds the raw bytes in pieces: an integer is the low bytes of one element, or
// one byte of packed elements.
Tensor read_typed_field(std::string_view proto, ElementType type, const Shape& shape,
                        const std::shared_ptr<Buffer>& owner) {
  const uint32_t field = typed_field_of(type);
  const size_t expected = stored_size(type, shape);
  std::string gathered;
  MemoryCharge charge;
  const auto gather = [&](std::string_view piece) {
    if (gathered.size() + piece.size() > expected)
      throw ModelError("it has more values than {}{} holds", type, shape);
    gathered += piece;
    if (gathered.capacity() > charge.bytes()) charge.resize(gathered.capacity());
  };

  for (Message fields(proto); fields.next();) {
    if (fields.field() != field) continue;
    if (field == TensorField::kFloats || field == TensorField::kDoubles) {
      const std::string_view numbers =
          fields.fixed_numbers(field == TensorField::kFloats ? sizeof(float) : sizeof(double));
      if (gathered.empty() && numbers.size() == expected)
        return tensor_from_stored(type, shape, numbers, owner);
      gather(numbers);
      continue;
    }
    fields.each_integer([&](int64_t integer) {
      if (type == kBool) integer = integer != 0 ? 1 : 0;
      gather({reinterpret_cast<const char*>(&integer), size_of(type)});
    });
  }
  return tensor_from_stored(type, shape, gathered, nullptr);
}

// Where the k-th value of a sparse tensor belongs. Its indices are flat, or rows of coordinates.
int64_t sparse_position(const Tensor& indices, int64_t k, const Shape& shape) {
  const auto checked = [&](int64_t index, int64_t size) {
    if (index < 0 || index >= size)
      throw ModelError("index {} of a sparse tensor is out of range for shape {}", index, shape);
    return index;
  };
  if (indices.rank() == 1) return checked(integer_at(indices, k), shape.element_count());
  int64_t position = 0;
  for (int64_t axis = 0; axis < shape.rank(); ++axis)
    position =
        position * shape[axis] + checked(integer_at(indices, k * shape.rank() + axis), shape[axis]);
  return position;
}

}  // namespace

TensorReader::TensorReader(std::shared_ptr<Buffer> owner, ExternalData external)
    : owner_(std::move(owner)), external_(std::move(external)) {
  if (file().size() > kMaxFileBytes)
    throw LimitError(
        "it has {} bytes, and ONNX's format allows {}; "
        "larger weights must be stored as external data",
        file().size(), kMaxFileBytes);
}

Initializer TensorReader::read(std::string_view tensor_proto) {
  const TensorHeader header = read_tensor_header(tensor_proto);
  const auto& [name, number, shape, raw, is_external, external] = header;
  try {
    const ElementType type = element_type_numbered(number);
    if (is_external) return {name, external_.read(type, shape, external)};
    if (type == kString) return {name, read_string_field(tensor_proto, shape)};
    if (raw && !raw->empty()) return {name, tensor_from_stored(type, shape, *raw, owner_)};
    return {name, read_typed_field(tensor_proto, type, shape, owner_)};
  } catch (const Error& error) {
    if (name.empty()) throw;
    throw error.within(fmt::format("tensor \"{}\"", name));
  }
}

Initializer TensorReader::read_sparse(std::string_view sparse_tensor_proto) {
  Initializer values;
  Tensor indices = Tensor(kInt64, {0});
  Shape shape;
  for (Message fields(sparse_tensor_proto); fields.next();) {
    if (fields.field() == SparseField::kValues) values = read(fields.bytes());
    if (fields.field() == SparseField::kIndices) indices = read(fields.bytes()).value.aligned();
    if (fields.field() == SparseField::kDims)
      fields.each_integer([&](int64_t size) { shape.push_back(size); });
  }
  if (!values.value) throw ModelError("a sparse tensor has no values");
  const int64_t count = values.value.size();
  if (!is_integer(indices.type()) ||
      (indices.shape() != Shape{count} && indices.shape() != Shape{count, shape.rank()}))
    throw ModelError("sparse tensor \"{}\" of shape {} has {} values, but its indices are {}",
                     values.name, shape, count, indices);

  sparse_bytes_.spend(shape.element_count() * size_of(values.value.type()));
  Tensor dense = Tensor::zeros(values.value.type(), shape);
  for (int64_t k = 0; k < count; ++k)
    copy_elements(values.value, k, dense, sparse_position(indices, k, shape), 1);
  return {std::move(values.name), std::move(dense)};
}

std::string encode_tensor(const Tensor& tensor, std::string_view name) {
  if (tensor.type() != kString && stored_size(tensor.type(), tensor.shape()) > kMaxFileBytes)
    throw LimitError("{} is larger than the {} bytes that ONNX's format allows", tensor,
                     kMaxFileBytes);
  std::string proto;
  protozero::pbf_writer writer(proto);
  for (int64_t size : tensor.shape()) writer.add_int64(TensorField::kDims, size);
  writer.add_int32(TensorField::kType, static_cast<int32_t>(tensor.type()));
  if (!name.empty()) writer.add_string(TensorField::kName, name.data(), name.size());
  if (tensor.type() == kString) {
    for (const std::string& text : tensor.elements<std::string>())
      writer.add_string(TensorField::kStrings, text);
  } else {
    writer.add_bytes(TensorField::kRaw, stored_bytes(tensor));
  }
  return proto;
}

}  // namespace troupe::core::onnx
