#pragma once

#include <filesystem>
#include <iosfwd>
#include <memory>

#include "base/tensor.hpp"

// NumPy's .npy format, versions 1 to 3.
namespace troupe::core {

// The tensor is a row-major copy in this machine's byte order, with strings in UTF-8.
Tensor read_npy(const std::filesystem::path& path);
Tensor parse_npy(const std::shared_ptr<Buffer>& bytes);

// A type that NumPy lacks is widened, without loss, to float32, int8 or uint8.
void write_npy(std::ostream& out, const Tensor& tensor);

}  // namespace troupe::core
