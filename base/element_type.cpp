#include "base/element_type.hpp"

#include <array>

#include "base/error.hpp"

namespace troupe::core {
namespace {

enum class Family { kOther, kFloat, kSigned, kUnsigned };

struct TypeRow {
  std::string_view name;
  size_t size;
  int bits;
  Family family;
};

constexpr std::array<TypeRow, 27> kTypeRows = {{
    {"undefined", 0, 0, Family::kOther},
    {"float32", 4, 32, Family::kFloat},
    {"uint8", 1, 8, Family::kUnsigned},
    {"int8", 1, 8, Family::kSigned},
    {"uint16", 2, 16, Family::kUnsigned},
    {"int16", 2, 16, Family::kSigned},
    {"int32", 4, 32, Family::kSigned},
    {"int64", 8, 64, Family::kSigned},
    {"string", sizeof(std::string), 0, Family::kOther},
    {"bool", 1, 8, Family::kOther},
    {"float16", 2, 16, Family::kFloat},
    {"float64", 8, 64, Family::kFloat},
    {"uint32", 4, 32, Family::kUnsigned},
    {"uint64", 8, 64, Family::kUnsigned},
    {"complex64", 8, 64, Family::kOther},
    {"complex128", 16, 128, Family::kOther},
    {"bfloat16", 2, 16, Family::kFloat},
    {"float8_e4m3fn", 1, 8, Family::kFloat},
    {"float8_e4m3fnuz", 1, 8, Family::kFloat},
    {"float8_e5m2", 1, 8, Family::kFloat},
    {"float8_e5m2fnuz", 1, 8, Family::kFloat},
    {"uint4", 1, 4, Family::kUnsigned},
    {"int4", 1, 4, Family::kSigned},
    {"float4_e2m1fn", 1, 4, Family::kFloat},
    {"float8_e8m0fnu", 1, 8, Family::kFloat},
    {"uint2", 1, 2, Family::kUnsigned},
    {"int2", 1, 2, Family::kSigned},
}};

const TypeRow& row_of(ElementType type) {
  return kTypeRows[static_cast<size_t>(type)];
}

}  // namespace

ElementType element_type_numbered(int64_t number) {
  if (number < 1 || number >= std::ssize(kTypeRows))
    throw ModelError("{} is not the number of an ONNX element type", number);
  return static_cast<ElementType>(number);
}

std::string to_string(ElementType type) {
  return std::string(row_of(type).name);
}

size_t size_of(ElementType type) {
  return row_of(type).size;
}

int bits_of(ElementType type) {
  return row_of(type).bits;
}

bool is_float(ElementType type) {
  return row_of(type).family == Family::kFloat;
}

bool is_integer(ElementType type) {
  return row_of(type).family == Family::kSigned || row_of(type).family == Family::kUnsigned;
}

bool is_signed_integer(ElementType type) {
  return row_of(type).family == Family::kSigned;
}

bool is_narrow_float(ElementType type) {
  return is_float(type) && size_of(type) < sizeof(float);
}

ElementType holding_type(ElementType type) {
  if (type == kInt4 || type == kInt2) return kInt8;
  return type == kUint4 || type == kUint2 || type == kBool ? kUint8 : type;
}

}  // namespace troupe::core
