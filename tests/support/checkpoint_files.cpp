#include "tests/support/checkpoint_files.hpp"

#include <map>

namespace troupe::core {
namespace {

template <class T>
std::string little_endian(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string gguf_text(std::string_view text) {
  return little_endian<uint64_t>(text.size()) + std::string(text);
}

std::string gguf_type_of(const Json& value) {
  enum : uint32_t { kInteger = 5, kReal = 6, kTruth = 7, kText = 8, kList = 9 };
  if (value.is_array()) return little_endian(kList);
  if (value.is_string()) return little_endian(kText);
  if (value.is_boolean()) return little_endian(kTruth);
  return little_endian(value.is_number_float() ? kReal : kInteger);
}

std::string gguf_value(const Json& value) {
  if (value.is_string()) return gguf_text(value.get<std::string>());
  if (value.is_boolean()) return little_endian(value.get<bool>());
  if (value.is_number_float()) return little_endian(value.get<float>());
  if (value.is_number()) return little_endian(value.get<int32_t>());
  std::string bytes = gguf_type_of(value.empty() ? Json(0) : value[0]);
  bytes += little_endian<uint64_t>(value.size());
  for (const Json& element : value) bytes += gguf_value(element);
  return bytes;
}

void pad_for_gguf(std::string& bytes) {
  constexpr size_t kAlignment = 32;
  bytes.resize((bytes.size() + kAlignment - 1) / kAlignment * kAlignment);
}

}  // namespace

TensorToWrite TensorToWrite::of(std::string name, const Tensor& tensor) {
  const std::map<ElementType, std::string> types = {{kFloat32, "F32"},
                                                    {kFloat16, "F16"},
                                                    {kBfloat16, "BF16"},
                                                    {kUint8, "U8"},
                                                    {kFloat8E4M3Fn, "F8_E4M3"}};
  return {std::move(name),
          types.at(tensor.type()),
          {tensor.shape().begin(), tensor.shape().end()},
          {tensor.data<char>(), tensor.byte_size()}};
}

std::string safetensors_bytes(const std::vector<TensorToWrite>& tensors) {
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  std::string weights;
  for (const auto& [name, type, shape, bytes] : tensors) {
    header[name] = {{"dtype", type},
                    {"shape", shape},
                    {"data_offsets", {weights.size(), weights.size() + bytes.size()}}};
    weights += bytes;
  }
  return safetensors_bytes(header.dump(), weights);
}

std::string safetensors_bytes(std::string_view header, std::string_view weights) {
  return little_endian<uint64_t>(header.size()) + std::string(header) + std::string(weights);
}

std::string gguf_bytes(const Json& values, const std::vector<TensorToWrite>& tensors) {
  const std::map<std::string, uint32_t> numbers = {
      {"F32", 0},      {"F16", 1},     {"Q4_0", 2},    {"Q4_1", 3},  {"Q5_0", 6},  {"Q5_1", 7},
      {"Q8_0", 8},     {"Q2_K", 10},   {"Q3_K", 11},   {"Q4_K", 12}, {"Q5_K", 13}, {"Q6_K", 14},
      {"IQ2_XXS", 16}, {"IQ4_NL", 20}, {"IQ4_XS", 23}, {"BF16", 30}, {"MXFP4", 39}};
  std::string header = "GGUF" + little_endian<uint32_t>(3);
  header += little_endian<uint64_t>(tensors.size()) + little_endian<uint64_t>(values.size());
  for (const auto& [key, value] : values.items())
    header += gguf_text(key) + gguf_type_of(value) + gguf_value(value);
  std::string weights;
  for (const auto& [name, type, shape, bytes] : tensors) {
    pad_for_gguf(weights);
    header += gguf_text(name) + little_endian<uint32_t>(shape.size());
    for (auto size = shape.rbegin(); size != shape.rend(); ++size) header += little_endian(*size);
    header += little_endian(numbers.at(type)) + little_endian<uint64_t>(weights.size());
    weights += bytes;
  }
  pad_for_gguf(header);
  return header + weights;
}

}  // namespace troupe::core
