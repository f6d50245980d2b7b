#pragma once

#include "base/write_file.hpp"
#include "troupe/model.hpp"

// As write_npy() and write_pb(), for files that are replaced together or not at all.
namespace troupe::core {

PendingFile pending_npy(const std::filesystem::path& path, const troupe::Tensor& tensor);
PendingFile pending_pb(const std::filesystem::path& path, const troupe::Value& value,
                       const troupe::Port& port);

}  // namespace troupe::core
