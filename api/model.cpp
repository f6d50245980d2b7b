#include "api/bridge.hpp"
#include "base/write_file.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/write.hpp"
#include "graph/model_file.hpp"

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

std::string encoded(const core::LoadedModel& model) {
  const core::Program& program = model.whole_program();
  if (model.checkpoint)
    throw core::InputError("{} is a checkpoint, and cannot be saved as ONNX", model.file.string());
  std::string bytes = core::onnx::encode_model(model.syntax);
  expect_same_outlines(program);
  return bytes;
}

}  // namespace

Model Model::load(const std::filesystem::path& name) {
  const std::filesystem::path path = find_model(name);
  return core::guarded([&] {
    return core::Access::outer(core::is_checkpoint(path)
                                   ? core::LoadedModel(core::load_checkpoint(path))
                                   : core::LoadedModel(core::onnx::load_model(path)),
                               std::filesystem::absolute(path));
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

std::vector<std::filesystem::path> Model::files() const {
  return model_->checkpoint ? model_->checkpoint->files : model_->syntax.files;
}

bool Model::only_generates() const {
  return model_->step.has_value();
}

void Model::save(const std::filesystem::path& path) const {
  core::guarded([&] {
    const std::vector<std::filesystem::path>& files = model_->syntax.files;
    // The model's own file would go on reading weights from there.
    for (size_t i = 1; i < files.size(); ++i)
      if (core::would_overwrite(path, files[i]) && !core::would_overwrite(path, files[0]))
        throw core::InputError("cannot write {}: it is the external data of {}", path.string(),
                               files[0].string());
    core::write_file(path, encoded(*model_));
  });
}

std::vector<std::byte> Model::to_bytes() const {
  return core::guarded([&] {
    const std::string text = encoded(*model_);
    const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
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
  return core::guarded([&] { return outer_ports(model_->whole_program().inputs); });
}

std::vector<Port> Model::outputs() const {
  return core::guarded([&] { return outer_ports(model_->whole_program().outputs); });
}

Port Model::input(const std::string& name) const {
  return core::guarded(
      [&] { return outer_port(port_named(model_->whole_program().inputs, name)); });
}

std::vector<Port> Model::infer_outputs(const InputShapes& shapes) const {
  return core::guarded([&] {
    const core::Analysis analysis = analyse(
        with_input_shapes(model_->whole_program(), core::inner(shapes)), {.rewrites = false});
    std::vector<Port> ports = outputs();
    for (size_t i = 0; i < ports.size(); ++i) ports[i].type = core::outer(analysis.outputs[i]);
    return ports;
  });
}

}  // namespace troupe
