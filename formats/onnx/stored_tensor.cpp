#include "formats/onnx/stored_tensor.hpp"

#include <bit>

#include "base/error.hpp"
#include "base/rounding.hpp"
#include "graph/model_file.hpp"

namespace troupe::core::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used as files store them");

constexpr int kByteBits = 8;

Tensor unpacked(ElementType type, const Shape& shape, std::string_view bytes) {
  Tensor tensor(type, shape);
  const int bits = bits_of(type);
  const int mask = (1 << bits) - 1;
  const int sign = is_signed_integer(type) ? 1 << (bits - 1) : 0;
  int64_t bit = 0;
  for (uint8_t& element : tensor.mutable_elements<uint8_t>()) {
    const int field = static_cast<uint8_t>(bytes[bit / kByteBits]) >> bit % kByteBits & mask;
    element = (field ^ sign) - sign;
    bit += bits;
  }
  return tensor;
}

}  // namespace

size_t stored_size(ElementType type, const Shape& shape) {
  return divide_up(static_cast<size_t>(shape.element_count()) * bits_of(type), kByteBits);
}

Tensor tensor_from_stored(ElementType type, const Shape& shape, std::string_view bytes,
                          std::shared_ptr<Buffer> owner) {
  if (type == kString) throw ModelError("strings cannot be stored as raw bytes");
  if (bytes.size() != stored_size(type, shape))
    throw ModelError("{}{} takes {} bytes, but there are {}", type, shape, stored_size(type, shape),
                     bytes.size());
  if (bits_of(type) < kByteBits) return unpacked(type, shape, bytes);

  const bool odd_bools =
      type == kBool && std::ranges::any_of(bytes, [](uint8_t byte) { return byte > 1; });
  const bool shared = owner && bytes.size() > kLargestCopiedTensor && !odd_bools;
  if (auto* file = dynamic_cast<ModelFile*>(owner.get()); file != nullptr && shared)
    return file->lend(type, shape, std::as_bytes(std::span(bytes)));
  Tensor stored(type, shape, reinterpret_cast<const std::byte*>(bytes.data()), std::move(owner));
  if (shared) return stored;
  Tensor copy = stored.clone();
  if (odd_bools)
    for (uint8_t& element : copy.mutable_elements<uint8_t>()) element = element != 0 ? 1 : 0;
  return copy;
}

std::string stored_bytes(const Tensor& tensor) {
  const int bits = bits_of(tensor.type());
  if (bits >= kByteBits) {
    std::string bytes(tensor.data<char>(), tensor.byte_size());
    expect_unchanged(tensor);
    return bytes;
  }
  std::string bytes(stored_size(tensor.type(), tensor.shape()), '\0');
  int64_t bit = 0;
  for (uint8_t element : tensor.elements<uint8_t>()) {
    bytes[bit / kByteBits] |= (element & ((1 << bits) - 1)) << bit % kByteBits;
    bit += bits;
  }
  return bytes;
}

}  // namespace troupe::core::onnx
