#pragma once

#include <string>

#include "formats/checkpoint/config.hpp"

namespace troupe::core {

// The ONNX operator for a setting that names a class of PyTorch's, such as "torch.nn.Tanh".
std::string torch_activation_in(const Config& config, const std::string& setting);

}  // namespace troupe::core
