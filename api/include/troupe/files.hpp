#pragma once

#include <filesystem>

#include "troupe/model.hpp"

namespace troupe {

// An .npy file or, by any other name, the TensorProto, SequenceProto or OptionalProto that `type`
// calls for.
Value read_value(const std::filesystem::path& path, const ValueType& type = {});

// A type that NumPy lacks is widened without loss; read_value() narrows it again.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);
void write_pb(const std::filesystem::path& path, const Value& value, const Port& port);

}  // namespace troupe
