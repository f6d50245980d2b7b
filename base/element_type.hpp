#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::core {

// Numbered as in ONNX's TensorProto. In memory, a type narrower than a byte takes a whole one:
// int4 and int2 as an int8_t, the others as a uint8_t. Only files pack them.
enum class ElementType : uint8_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBfloat16 = 16,
  kFloat8E4M3Fn = 17,
  kFloat8E4M3Fnuz = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2Fnuz = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
};
using enum ElementType;

// Throws unless ONNX defines the number.
ElementType element_type_numbered(int64_t number);

std::string to_string(ElementType type);  // NumPy's name, or that of ml_dtypes
size_t size_of(ElementType type);         // bytes in memory
int bits_of(ElementType type);            // bits in a file; 0 for strings
bool is_float(ElementType type);
bool is_integer(ElementType type);  // bool is not
bool is_signed_integer(ElementType type);
bool is_narrow_float(ElementType type);  // narrower than float32
// Bools and integers of under 8 bits take a byte each in memory. Other types hold themselves.
ElementType holding_type(ElementType type);

template <class T>
inline constexpr ElementType kTypeOf = kUndefined;
// clang-format off
template <> inline constexpr ElementType kTypeOf<float> = kFloat32;
template <> inline constexpr ElementType kTypeOf<double> = kFloat64;
template <> inline constexpr ElementType kTypeOf<int8_t> = kInt8;
template <> inline constexpr ElementType kTypeOf<int16_t> = kInt16;
template <> inline constexpr ElementType kTypeOf<int32_t> = kInt32;
template <> inline constexpr ElementType kTypeOf<int64_t> = kInt64;
template <> inline constexpr ElementType kTypeOf<uint8_t> = kUint8;
template <> inline constexpr ElementType kTypeOf<uint16_t> = kUint16;
template <> inline constexpr ElementType kTypeOf<uint32_t> = kUint32;
template <> inline constexpr ElementType kTypeOf<uint64_t> = kUint64;
template <> inline constexpr ElementType kTypeOf<bool> = kBool;
template <> inline constexpr ElementType kTypeOf<std::string> = kString;
// clang-format on

}  // namespace troupe::core
