#include "server/inference_protocol/signature.hpp"

#include <algorithm>

#include "base/complaints.hpp"
#include "server/inference_protocol/wire_tensors.hpp"

namespace troupe::server {
namespace {

bool can_be_carried(const ValueType& type) {
  return !type.is_sequence && (!type.element || datatype_of(*type.element));
}

// The protocol has no way to say that the rank is unknown; that is shown as one unknown size.
Json metadata_of(const Port& port) {
  constexpr int64_t kUnknown = -1;
  Shape shape;
  for (const Dimension& dimension : port.type.shape.value_or(std::vector<Dimension>(1))) {
    const auto* size = std::get_if<int64_t>(&dimension);
    shape.push_back(size != nullptr ? *size : kUnknown);
  }
  return {{"name", port.name},
          {"datatype", port.type.element ? *datatype_of(*port.type.element) : ""},
          {"shape", shape}};
}

// Analysis takes time, so only where the file leaves something out.
std::vector<Port> outputs_of(const Model& model) {
  const auto is_declared = [](const Port& port) { return port.type.element && port.type.shape; };
  return std::ranges::all_of(model.outputs(), is_declared) ? model.outputs()
                                                           : model.infer_outputs();
}

}  // namespace

Signature::Signature(const Model& model, const std::string& name)
    : model_(model), name_(as_utf8(name)) {
  const bool has_ports = !model.only_generates();
  const Json inputs = has_ports ? add_inputs() : Json::array();
  const Json outputs = has_ports ? add_outputs() : Json::array();
  metadata_ = to_line({{"name", name_},
                       {"versions", Json::array({kVersion})},
                       {"platform", has_ports ? "onnx_onnxv1" : "troupe_checkpoint"},
                       {"inputs", inputs},
                       {"outputs", outputs}});
}

Json Signature::add_inputs() {
  Json listed = Json::array();
  for (const Port& port : model_.inputs()) {
    if (!inputs_.emplace(as_utf8(port.name), port).second)
      throw std::runtime_error(
          fmt::format("two inputs are called \"{}\" in UTF-8; rename one", as_utf8(port.name)));
    if (port.has_default) continue;
    if (can_be_carried(port.type))
      listed.push_back(metadata_of(listed_inputs_.emplace_back(port)));
    else if (!port.type.is_optional)
      throw std::runtime_error(fmt::format("input \"{}\" is {}, which the protocol cannot carry",
                                           port.name, to_string(port.type)));
  }
  return listed;
}

Json Signature::add_outputs() {
  Json listed = Json::array();
  const std::vector<Port> ports = outputs_of(model_);
  for (size_t index = 0; index < ports.size(); ++index) {
    const Port& port = ports[index];
    if (can_be_carried(port.type)) {
      outputs_.push_back({as_utf8(port.name), index});
      listed.push_back(metadata_of(port));
    } else {
      core::print_warning(fmt::format("output \"{}\" is {}, which the protocol cannot carry",
                                      port.name, to_string(port.type)));
    }
  }
  if (outputs_.empty()) throw std::runtime_error("the model has no output that can be served");
  return listed;
}

// The model refuses an unknown one, and suggests the nearest.
Port Signature::input_named(const std::string& name) const {
  const auto found = inputs_.find(name);
  return found == inputs_.end() ? model_.input(name) : found->second;
}

const Signature::Output& Signature::output_named(const std::string& name) const {
  const auto found = std::ranges::find(outputs_, name, &Output::name);
  if (found == outputs_.end()) throw bad_request("the model serves no output \"{}\"", name);
  return *found;
}

Json Signature::answer_to(const std::optional<std::string>& id) const {
  Json answer = {{"model_name", name_}, {"model_version", kVersion}};
  if (id) answer["id"] = *id;
  return answer;
}

}  // namespace troupe::server
