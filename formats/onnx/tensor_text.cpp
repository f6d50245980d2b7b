#include "formats/onnx/tensor_text.hpp"

#include <array>
#include <cstring>

#include "base/numbers.hpp"
#include "formats/onnx/limits.hpp"
#include "formats/onnx/model.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace troupe::core::onnx {
namespace {

// In the order of their numbers.
constexpr auto kTextTypeNames = std::to_array<std::string_view>(
    {"undefined",      "float",    "uint8",        "int8",           "uint16",
     "int16",          "int32",    "int64",        "string",         "bool",
     "float16",        "double",   "uint32",       "uint64",         "complex64",
     "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
     "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
     "uint2",          "int2"});

std::optional<ElementType> text_element_type(std::string_view word) {
  const auto* found = std::ranges::find(kTextTypeNames, word);
  if (found == kTextTypeNames.end()) return std::nullopt;
  return static_cast<ElementType>(found - kTextTypeNames.begin());
}

SymbolicShape parse_shape(Scanner& scanner) {
  if (!scanner.accept("[")) return SymbolicShape::scalar();
  if (scanner.accept("]")) return {};
  Dims dims;
  scanner.each_until("]", [&] {
    if (std::ssize(dims) == Shape::kMaxRank)
      throw LimitError("a tensor may have at most {} axes", Shape::kMaxRank);
    if (scanner.accept("?"))
      dims.emplace_back();
    else if (scanner.at_name())
      dims.push_back(declared_size(scanner.name()));
    else
      dims.push_back(declared_size(scanner.integer()));
  });
  return dims;
}

Fact parse_nested_type(Scanner& scanner, int& depth) {
  const NestingLevel level(depth);
  if (!names_a_type(scanner.peek_word())) scanner.refuse("a type");
  const std::string_view word = scanner.word();
  if (const auto type = text_element_type(word)) return {*type, parse_shape(scanner)};

  scanner.expect("(");
  Fact content = parse_nested_type(scanner, depth);
  if (word == "map") {
    scanner.expect(",");
    parse_nested_type(scanner, depth);
    content = Fact::any();
  }
  scanner.expect(")");
  if (word == "seq") return declared_sequence(content);
  return word == "optional" ? declared_optional(content) : content;
}

void parse_integer_element(std::string_view number, Tensor& tensor, int64_t index) {
  const int64_t integer =
      tensor.type() == kUint64 ? unsigned_literal(number) : integer_literal(number);
  set_integer(tensor, index, integer);
  if (tensor.type() != kBool && integer_at(tensor, index) != integer)
    throw ModelError("{} is out of range for {}", integer, tensor.type());
}

// In ONNX's syntax, an integer given for a narrow float is its bits.
void parse_bits(std::string_view number, Tensor& tensor, int64_t index) {
  const uint64_t bits = unsigned_literal(number);
  if (bits >> bits_of(tensor.type()) != 0)
    throw ModelError("{} is not the bits of a {}; write a value with a point", bits, tensor.type());
  const size_t width = size_of(tensor.type());
  std::memcpy(tensor.mutable_data() + index * width, &bits, width);
}

Tensor parse_elements(Scanner& scanner, ElementType type, const Shape& shape) {
  Tensor tensor(type, shape);
  int64_t index = 0;
  scanner.each_until("}", [&] {
    if (type == kString)
      tensor.mutable_data<std::string>()[index] = scanner.quoted();
    else if (const std::string_view number = scanner.number(); !is_float(type))
      parse_integer_element(number, tensor, index);
    else if (is_narrow_float(type) && is_integer_literal(number))
      parse_bits(number, tensor, index);
    else
      set_number(tensor, index, real_literal(number));
    ++index;
  });
  return tensor;
}

struct ElementSurvey {
  int64_t count = 0;
  bool all_integers = true;
};

// Looks ahead, so that nothing is allocated for a shape that the text does not fill.
ElementSurvey survey_elements(Scanner& scanner, ElementType type) {
  const Scanner start = scanner;
  ElementSurvey survey;
  scanner.each_until("}", [&] {
    if (type == kString)
      scanner.quoted();
    else
      survey.all_integers &= is_integer_literal(scanner.number());
    ++survey.count;
  });
  scanner = start;
  return survey;
}

}  // namespace

bool names_a_type(std::string_view word) {
  return text_element_type(word) || word == "seq" || word == "optional" || word == "map" ||
         word == "sparse_tensor";
}

Fact parse_type(Scanner& scanner) {
  int depth = 0;
  return parse_nested_type(scanner, depth);
}

std::map<std::string, std::string> parse_entries(Scanner& scanner) {
  std::map<std::string, std::string> entries;
  scanner.expect("[");
  scanner.each_until("]", [&] {
    std::string& value = entries[scanner.quoted()];
    scanner.expect(":");
    value = scanner.quoted();
  });
  return entries;
}

Tensor parse_tensor(Scanner& scanner, const Fact& fact, ExternalData& external) {
  const ElementType type = fact.type;
  const std::optional<Shape> shape = fact.shape.concrete();
  if (!fact.is_tensor() || type == kUndefined || !shape)
    throw ModelError("a tensor's value needs an element type and a number for each size, not {}",
                     fact);
  if (scanner.peek() == '[') return external.read(type, *shape, parse_entries(scanner));
  if (scanner.peek() == '.')
    throw ModelError("onnx.printer left out the elements of this {} tensor; use the .onnx file",
                     type);
  if (!scanner.accept("{")) scanner.refuse("the tensor's elements in braces");

  const auto [count, all_integers] = survey_elements(scanner, type);
  const auto stored_as = [&](ElementType piece_type) {
    const Tensor pieces = parse_elements(scanner, piece_type, {count});
    return tensor_from_stored(type, *shape, {pieces.data<char>(), pieces.byte_size()}, nullptr);
  };
  const bool is_complex = type == kComplex64 || type == kComplex128;
  const int64_t expected = shape->element_count() * (is_complex ? 2 : 1);
  // ONNX lists the bytes of types that it packs, where people would list the elements.
  const bool is_packed = type != kString && bits_of(type) < bits_of(kUint8);
  if (count == expected && is_complex) return stored_as(type == kComplex64 ? kFloat32 : kFloat64);
  if (count == expected) return parse_elements(scanner, type, *shape);
  if (is_packed && all_integers && std::cmp_equal(count, stored_size(type, *shape)))
    return stored_as(kUint8);
  throw ModelError("{} takes {} values, but there are {}", fact, expected, count);
}

}  // namespace troupe::core::onnx
