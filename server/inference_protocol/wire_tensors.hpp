#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/value.hpp"

// Tensors as the Open Inference Protocol and Triton's binary extension write them.
namespace troupe::server {

// Such as "FP32". Nothing for a type that the protocol lacks.
std::optional<std::string_view> datatype_of(ElementType type);
ElementType datatype_named(std::string_view name);

// The tensor may point into `bytes`, which `owner` keeps alive.
Tensor read_binary_tensor(std::string_view bytes, ElementType type, const Shape& shape,
                          std::shared_ptr<const void> owner);
// For a raw request. The one size that the model leaves open follows from the number of bytes.
Shape shape_of_raw_input(const std::vector<Dimension>& declared, ElementType type, size_t bytes);
size_t binary_size_of(const Tensor& tensor);
void append_binary(std::string& to, const Tensor& tensor);

// As one flat list. What is not finite is a string, since JSON has no such numbers.
void append_json(std::string& to, const Tensor& tensor);

}  // namespace troupe::server
