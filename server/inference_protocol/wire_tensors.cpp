#include "server/inference_protocol/wire_tensors.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

#include "server/http/json_body.hpp"

namespace troupe::server {
namespace {

static_assert(std::endian::native == std::endian::little, "binary tensors are little-endian");

using StringLength = uint32_t;

struct Datatype {
  std::string_view name;
  ElementType type;
  size_t bytes;  // of an element; 0 if that varies
};

constexpr Datatype kDatatypes[] = {
    {"BOOL", ElementType::kBool, 1},     {"UINT8", ElementType::kUint8, 1},
    {"UINT16", ElementType::kUint16, 2}, {"UINT32", ElementType::kUint32, 4},
    {"UINT64", ElementType::kUint64, 8}, {"INT8", ElementType::kInt8, 1},
    {"INT16", ElementType::kInt16, 2},   {"INT32", ElementType::kInt32, 4},
    {"INT64", ElementType::kInt64, 8},   {"FP16", ElementType::kFloat16, 2},
    {"BF16", ElementType::kBfloat16, 2}, {"FP32", ElementType::kFloat32, 4},
    {"FP64", ElementType::kFloat64, 8},  {"BYTES", ElementType::kString, 0},
};

std::vector<std::string> read_binary_strings(std::string_view bytes) {
  std::vector<std::string> strings;
  while (!bytes.empty()) {
    StringLength length = 0;
    bytes.copy(reinterpret_cast<char*>(&length), sizeof(length));
    if (sizeof(length) + length > bytes.size())
      throw bad_request("string {} runs past the end of its binary data", strings.size());
    strings.emplace_back(bytes.substr(sizeof(length), length));
    bytes.remove_prefix(sizeof(length) + length);
  }
  return strings;
}

void append_element(std::string& to, bool element) {
  to += element ? "true" : "false";
}

void append_element(std::string& to, std::integral auto element) {
  const fmt::format_int digits(element);
  to.append(digits.data(), digits.size());
}

void append_element(std::string& to, std::floating_point auto element) {
  if (!std::isfinite(element)) {
    to += std::isnan(element) ? R"("NaN")" : element > 0 ? R"("Infinity")" : R"("-Infinity")";
    return;
  }
  const size_t start = to.size();
  fmt::format_to(std::back_inserter(to), "{}", element);
  // Or a client would read an integer, and lose the sign of a zero.
  if (to.find_first_of(".e", start) == std::string::npos) to += ".0";
}

void append_element(std::string& to, const std::string& element) {
  try {
    to += Json(element).dump();
  } catch (const Json::type_error&) {
    throw bad_request("an output has a string that is not UTF-8; ask for it as binary data");
  }
}

template <class T>
void append_list(std::string& to, const Tensor& tensor) {
  const Tensor plain =
      tensor.type() == element_type_of<T>() ? tensor : tensor.cast(element_type_of<T>());
  to += '[';
  for (const T& element : plain.elements<T>()) {
    append_element(to, element);
    to += ',';
  }
  if (plain.size() > 0) to.pop_back();
  to += ']';
}

}  // namespace

std::optional<std::string_view> datatype_of(ElementType type) {
  for (const auto& [name, each, bytes] : kDatatypes)
    if (each == type) return name;
  return std::nullopt;
}

ElementType datatype_named(std::string_view name) {
  std::string known;
  for (const auto& [each, type, bytes] : kDatatypes) {
    if (each == name) return type;
    known += fmt::format(" {}", each);
  }
  throw bad_request("the datatype \"{}\" is none of{}", name, known);
}

Tensor read_binary_tensor(std::string_view bytes, ElementType type, const Shape& shape,
                          std::shared_ptr<const void> owner) {
  if (type == ElementType::kString) return Tensor::of(shape, read_binary_strings(bytes));
  if (type == ElementType::kBool && std::ranges::any_of(bytes, [](uint8_t b) { return b > 1; }))
    throw bad_request("a byte of its binary data is neither 0 nor 1");
  return Tensor::borrow(type, shape, std::as_bytes(std::span(bytes)), std::move(owner));
}

Shape shape_of_raw_input(const std::vector<Dimension>& declared, ElementType type, size_t bytes) {
  Shape shape;
  std::optional<size_t> open_axis;
  for (const Dimension& dimension : declared) {
    const auto* size = std::get_if<int64_t>(&dimension);
    if (size == nullptr && std::exchange(open_axis, shape.size()))
      throw bad_request("a raw request cannot tell more than one open size");
    shape.push_back(size != nullptr ? *size : 1);
  }
  if (type == ElementType::kString) {
    if (std::ranges::count(shape, 1) != std::ssize(shape))
      throw bad_request("a raw request holds only one string");
    return shape;
  }
  if (!open_axis) return shape;
  // Whether it came out even is checked with the data.
  int64_t rows = bytes / std::ranges::find(kDatatypes, type, &Datatype::type)->bytes;
  for (const int64_t size : shape) rows /= std::max<int64_t>(size, 1);
  shape[*open_axis] = rows;
  return shape;
}

size_t binary_size_of(const Tensor& tensor) {
  if (tensor.type() != ElementType::kString) return tensor.bytes().size();
  size_t size = 0;
  for (const std::string& element : tensor.elements<std::string>())
    size += sizeof(StringLength) + element.size();
  return size;
}

void append_binary(std::string& to, const Tensor& tensor) {
  if (tensor.type() != ElementType::kString) {
    to.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    return;
  }
  for (const std::string& element : tensor.elements<std::string>()) {
    const StringLength length = element.size();
    if (length != element.size())
      throw Refusal(Status::kModelFailed, "an output has a string of 4 GiB or more");
    to.append(reinterpret_cast<const char*>(&length), sizeof(length));
    to += element;
  }
}

void append_json(std::string& to, const Tensor& tensor) {
  switch (tensor.type()) {
    case ElementType::kBool:
      return append_list<bool>(to, tensor);
    case ElementType::kString:
      return append_list<std::string>(to, tensor);
    case ElementType::kUint64:
      return append_list<uint64_t>(to, tensor);
    case ElementType::kFloat64:
      return append_list<double>(to, tensor);
    case ElementType::kFloat32:
    case ElementType::kFloat16:
    case ElementType::kBfloat16:
      return append_list<float>(to, tensor);
    default:
      return append_list<int64_t>(to, tensor);
  }
}

}  // namespace troupe::server
