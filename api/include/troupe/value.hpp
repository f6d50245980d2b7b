#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

namespace troupe {
namespace core {
class Tensor;
struct Access;
}  // namespace core

// Numbered as in ONNX. In memory, an element narrower than a byte takes a whole one.
enum class ElementType : uint8_t {
  kFloat32 = 1,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kFloat64,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
  kFloat8E4M3Fn,
  kFloat8E4M3Fnuz,
  kFloat8E5M2,
  kFloat8E5M2Fnuz,
  kUint4,
  kInt4,
  kFloat4E2M1,
  kFloat8E8M0,
  kUint2,
  kInt2,
};

template <class T>
constexpr ElementType element_type_of() {
  using enum ElementType;
  if constexpr (std::is_same_v<T, std::string>) {
    return kString;
  } else if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? kFloat32 : kFloat64;
  } else if constexpr (std::is_signed_v<T>) {
    static_assert(std::is_integral_v<T>);
    return sizeof(T) == 1 ? kInt8 : sizeof(T) == 2 ? kInt16 : sizeof(T) == 4 ? kInt32 : kInt64;
  } else {
    static_assert(std::is_integral_v<T>);
    return sizeof(T) == 1 ? kUint8 : sizeof(T) == 2 ? kUint16 : sizeof(T) == 4 ? kUint32 : kUint64;
  }
}

using Shape = std::vector<int64_t>;

// A dense row-major array. Copies share the elements, which never change while they do.
class Tensor {
 public:
  // Copies the elements, of which there must be as many as the shape holds.
  template <class T>
  static Tensor of(const Shape& shape, const std::vector<T>& elements) {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<uint8_t> bytes(elements.begin(), elements.end());
      return copy_of(ElementType::kBool, shape, bytes.data(), bytes.size());
    } else {
      return copy_of(element_type_of<T>(), shape, elements.data(), elements.size());
    }
  }

  template <class T>
  static Tensor scalar(const T& element) {
    return of<T>({}, {element});
  }

  // Uses the bytes where they are, for as long as it holds `owner`. They must not change meanwhile.
  static Tensor borrow(ElementType type, const Shape& shape, std::span<const std::byte> bytes,
                       std::shared_ptr<const void> owner);

  ElementType type() const;
  Shape shape() const;
  int64_t size() const;

  // Throws unless T is the element type.
  template <class T>
  std::span<const T> elements() const {
    return {static_cast<const T*>(data_as(element_type_of<T>())), static_cast<size_t>(size())};
  }
  // Throws for strings.
  std::span<const std::byte> bytes() const;

  // The bytes, to write to until this tensor is next copied. They are first moved to new memory
  // if anything else can see them: another tensor, a model, or whoever lent them.
  std::span<std::byte> unshare();

  // As ONNX's Cast.
  Tensor cast(ElementType type) const;

  // The same type, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  friend core::Access;
  explicit Tensor(std::shared_ptr<const core::Tensor> tensor) : tensor_(std::move(tensor)) {}

  static Tensor copy_of(ElementType type, const Shape& shape, const void* elements, size_t count);
  const void* data_as(ElementType type) const;

  std::shared_ptr<const core::Tensor> tensor_;
};

using Sequence = std::vector<Tensor>;
using None = std::monostate;
// An optional is what it holds, or None; so is an omitted input.
using Value = std::variant<None, Tensor, Sequence>;

// Unknown, a number, or a symbol or formula such as "past + sequence".
using Dimension = std::variant<std::monostate, int64_t, std::string>;

// What is known of a value without having it.
struct ValueType {
  std::optional<ElementType> element;
  std::optional<std::vector<Dimension>>
      shape;  // of a sequence's items; none if the rank is unknown
  bool is_sequence = false;
  bool is_optional = false;

  friend bool operator==(const ValueType&, const ValueType&) = default;
};

std::string to_string(ElementType type);       // NumPy's name
std::string to_string(const ValueType& type);  // such as "float32[batch,3]"
std::string to_string(const Value& value);     // type, shape and the first elements, for people

}  // namespace troupe
