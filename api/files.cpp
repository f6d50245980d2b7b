#include <ostream>

#include "api/bridge.hpp"
#include "api/pending_files.hpp"
#include "compute/kernels/convert.hpp"
#include "formats/npy.hpp"
#include "formats/onnx/value_file.hpp"

namespace troupe {
namespace {

// The tensor as the type that NumPy lacks, if that is what it was widened from.
core::Tensor narrowed(const core::Tensor& tensor, core::ElementType type) {
  if (type < core::kBfloat16 || !(is_float(tensor.type()) || is_integer(tensor.type())))
    return tensor;
  const core::Tensor narrow = converted(tensor, type);
  return is_float(type) == is_float(tensor.type()) && converted(narrow, tensor.type()) == tensor
             ? narrow
             : tensor;
}

}  // namespace

Value read_value(const std::filesystem::path& path, const ValueType& type) {
  return core::guarded([&] {
    const core::Fact declared = core::inner(type);
    if (path.extension() == ".npy")
      return core::outer(narrowed(core::read_npy(path), declared.type));
    return core::outer(core::onnx::read_value(path, declared));
  });
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  core::guarded([&] { core::pending_npy(path, tensor).commit(); });
}

void write_pb(const std::filesystem::path& path, const Value& value, const Port& port) {
  core::guarded([&] { core::pending_pb(path, value, port).commit(); });
}

core::PendingFile core::pending_npy(const std::filesystem::path& path,
                                    const troupe::Tensor& tensor) {
  return {path, [&](std::ostream& out) { write_npy(out, Access::inner(tensor)); }};
}

core::PendingFile core::pending_pb(const std::filesystem::path& path, const troupe::Value& value,
                                   const troupe::Port& port) {
  return {path, [&](std::ostream& out) {
            out << onnx::encode_value(inner(value), inner(port.type), port.name);
          }};
}

}  // namespace troupe
