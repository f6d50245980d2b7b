#pragma once

#include <cstdint>

#include "formats/onnx/model.hpp"

namespace troupe::core::onnx {

// How much there is of a node or an attribute, in the units of kMaxCopiedParts.
int64_t parts_of(const AttributeValue& value);
int64_t parts_of(const Node& node);

}  // namespace troupe::core::onnx
