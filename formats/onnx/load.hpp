#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "base/buffer.hpp"
#include "formats/onnx/external_data.hpp"
#include "formats/onnx/model.hpp"

namespace troupe::core::onnx {

// Reads text if the name ends in .onnxtxt, and else the binary format. The file and its external
// data are mapped, and large tensors point into them. Errors name the path.
Model load_model(const std::filesystem::path& path, const FetchData& fetch = {});

// External data is looked for beside `source`, and refused if that is the empty path.
Model parse_model(std::shared_ptr<Buffer> bytes, const std::filesystem::path& source,
                  const FetchData& fetch = {});

// ONNX's text syntax. Errors give line and column.
Model parse_model_text(std::string_view text, const std::filesystem::path& source = {});

}  // namespace troupe::core::onnx
