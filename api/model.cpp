#include "api/bridge.hpp"
#include "base/write_file.hpp"
#include "graph/onnx/load.hpp"
#include "graph/onnx/write.hpp"

namespace troupe {
namespace {

Port outer_port(const core::Port& port) {
  return {port.name, core::outer(port.declared), static_cast<bool>(port.fallback)};
}

std::vector<Port> outer_ports(const std::vector<core::Port>& ports) {
  std::vector<Port> result;
  std::ranges::transform(ports, std::back_inserter(result), outer_port);
  return result;
}

}  // namespace

Model Model::load(const std::filesystem::path& path) {
  return core::guarded([&] {
    core::onnx::Model model = core::onnx::load_model(path);
    return core::Access::outer(std::move(model), std::filesystem::absolute(path));
  });
}

Model Model::from_bytes(std::span<const std::byte> bytes) {
  return core::guarded([&] {
    const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
    return core::Access::outer(core::onnx::parse_model(core::Buffer::borrow(*copy, copy), {}));
  });
}

Model Model::from_text(std::string_view text) {
  return core::guarded([&] { return core::Access::outer(core::onnx::parse_model_text(text)); });
}

// Through a new file, since the old one may be the one that this model is mapped from.
void Model::save(const std::filesystem::path& path) const {
  core::guarded([&] {
    const std::filesystem::path partial = path.string() + ".partial";
    std::error_code error;
    try {
      core::write_file(partial, core::onnx::encode_model(model_->syntax));
      std::filesystem::rename(partial, path, error);
      if (error) throw core::InputError("cannot write {}: {}", path.string(), error.message());
    } catch (const core::Error&) {
      std::filesystem::remove(partial, error);
      throw;
    }
  });
}

std::vector<std::byte> Model::to_bytes() const {
  return core::guarded([&] {
    const std::string encoded = core::onnx::encode_model(model_->syntax);
    const std::span<const std::byte> bytes = std::as_bytes(std::span(encoded));
    return std::vector(bytes.begin(), bytes.end());
  });
}

Metadata Model::metadata() const {
  const core::onnx::Model& file = model_->syntax;
  return {.producer_name = file.producer_name,
          .domain = file.domain,
          .version = file.version,
          .description = file.doc,
          .graph_name = file.graph.name,
          .graph_description = file.graph.doc,
          .properties = file.metadata};
}

std::vector<Port> Model::inputs() const {
  return outer_ports(model_->program.inputs);
}

std::vector<Port> Model::outputs() const {
  return outer_ports(model_->program.outputs);
}

Port Model::input(const std::string& name) const {
  return core::guarded([&] { return outer_port(port_named(model_->program.inputs, name)); });
}

std::vector<Port> Model::infer_outputs(const InputShapes& shapes) const {
  return core::guarded([&] {
    const core::Analysis analysis =
        analyse(with_input_shapes(model_->program, core::inner(shapes)), {.rewrites = false});
    std::vector<Port> ports = outputs();
    for (size_t i = 0; i < ports.size(); ++i) ports[i].type = core::outer(analysis.outputs[i]);
    return ports;
  });
}

}  // namespace troupe
