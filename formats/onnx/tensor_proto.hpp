#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "formats/onnx/external_data.hpp"
#include "formats/onnx/limits.hpp"
#include "formats/onnx/model.hpp"

namespace troupe::core::onnx {

// Reads the tensors of one file, whose bytes `owner` keeps alive.
class TensorReader {
 public:
  TensorReader(std::shared_ptr<Buffer> owner, ExternalData external);

  std::string_view file() const { return owner_->text(); }
  const ExternalData& external() const { return external_; }
  Initializer read(std::string_view tensor_proto);
  Initializer read_sparse(std::string_view sparse_tensor_proto);

 private:
  std::shared_ptr<Buffer> owner_;
  ExternalData external_;
  Allowance sparse_bytes_{kMaxSparseBytes, "bytes of sparse tensors, counted as dense"};
};

// A TensorProto.
std::string encode_tensor(const Tensor& tensor, std::string_view name);

}  // namespace troupe::core::onnx
