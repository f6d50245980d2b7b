#include "server/inference_protocol/inference.hpp"

#include <set>

#include <fmt/format.h>

#include "server/http/http_head.hpp"
#include "server/inference_protocol/json_tensor.hpp"
#include "server/inference_protocol/wire_tensors.hpp"

namespace troupe::server {
namespace {

constexpr const char* kJsonLength = "Inference-Header-Content-Length";
constexpr int kDepthOfAnInput = 3;

template <class T>
T required(std::optional<T> member, const char* name) {
  if (!member) throw bad_request("\"{}\" is missing", name);
  return *std::move(member);
}

// Other parameters are passed over. These would change what the request means.
JsonObject supported_parameters(const JsonObject& object) {
  const JsonObject parameters = object.object("parameters");
  for (const char* name : {"classification", "sequence_id", "shared_memory_region"})
    if (parameters.is_set(name)) throw bad_request("the parameter \"{}\" is not supported", name);
  return parameters;
}

// Nothing for a raw request, whose body is the data of the only input.
std::optional<size_t> length_of_json(const HttpRequest& request, size_t body_size) {
  const std::optional<std::string> header = request.header(kJsonLength);
  if (!header) return body_size;
  const std::optional<uint64_t> length = header_number(*header);
  if (!length || *length > body_size)
    throw bad_request("{} must be a number from 0 to the body's length, {}", kJsonLength,
                      body_size);
  return *length > 0 ? length : std::nullopt;
}

// Before the data is read, which as strings could take ten times the body's size.
ElementType checked_type(const JsonObject& input, const Port& port) {
  const std::string given = required(input.text("datatype"), "datatype");
  const ElementType type = datatype_named(given);
  if (const ElementType wanted = port.type.element.value_or(type); type != wanted)
    throw bad_request("its datatype must be {}, not {}",
                      datatype_of(wanted).value_or("one that the protocol lacks"), given);
  return type;
}

template <class Read>
auto naming_input(const std::string& name, const Read& read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    throw bad_request("input \"{}\": {}", name, error.what());
  }
}

}  // namespace

Inference::Inference(HttpRequest& request, const Signature& signature)
    : signature_(signature), body_(std::make_shared<const std::string>(std::move(request.body))) {
  const std::string_view body = *body_;
  const std::optional<size_t> json_length = length_of_json(request, body.size());
  if (!json_length) {
    read_raw_request();
    return;
  }
  const JsonBody json(body.substr(0, *json_length),
                      JsonBody::with_tensors("data", kDepthOfAnInput));
  id_ = json.root().text("id");
  timeout_ = supported_parameters(json.root()).timeout();
  read_inputs(json, body.substr(*json_length));
  read_outputs(json.root());
}

void Inference::read_raw_request() {
  const std::vector<Port>& ports = signature_.listed_inputs();
  if (ports.size() != 1)
    throw bad_request("{} is 0, but such a raw request needs a model with 1 input, not {}",
                      kJsonLength, ports.size());
  const Port& port = ports.front();
  inputs_.emplace(
      port.name, naming_input(port.name, [&] {
        if (!port.type.element || !port.type.shape)
          throw bad_request("a raw request needs the model to declare its type and rank");
        const ElementType type = *port.type.element;
        return Input{type, shape_of_raw_input(*port.type.shape, type, body_->size()), *body_,
                     type == ElementType::kString ? Encoding::kOneString : Encoding::kBinary};
      }));
  for (const Signature::Output& output : signature_.outputs()) outputs_.push_back({output, true});
}

void Inference::read_inputs(const JsonBody& json, std::string_view binary) {
  const auto read = [&](const JsonObject& object, const Port& port) {
    const std::optional<size_t> size = supported_parameters(object).count("binary_data_size");
    const std::optional<std::string_view> text = json.bulk_of(object);
    if (size && text) throw bad_request(R"(it has both "data" and "binary_data_size")");
    if (size > binary.size())
      throw bad_request("its binary_data_size is {}, but {} bytes are left (see {})", *size,
                        binary.size(), kJsonLength);
    const std::string_view data = size ? binary.substr(0, *size) : required(text, "data");
    binary.remove_prefix(size.value_or(0));
    return Input{checked_type(object, port), required(object.counts("shape"), "shape"), data,
                 size ? Encoding::kBinary : Encoding::kJson};
  };
  if (json.root().find("inputs") == nullptr) throw bad_request(R"("inputs" is missing)");
  for (const JsonObject& object : json.root().objects("inputs")) {
    const std::string name = required(object.text("name"), "name");
    const Port port = signature_.input_named(name);
    Input input = naming_input(name, [&] { return read(object, port); });
    if (!inputs_.emplace(port.name, std::move(input)).second)
      throw bad_request("input \"{}\" is given twice", name);
  }
  if (!binary.empty()) throw bad_request("{} bytes of the body belong to no input", binary.size());
}

void Inference::read_outputs(const JsonObject& root) {
  const bool all_binary = root.object("parameters").flag("binary_data_output").value_or(false);
  std::set<size_t> asked;
  for (const JsonObject& object : root.objects("outputs")) {
    const Signature::Output& port = signature_.output_named(required(object.text("name"), "name"));
    if (!asked.insert(port.index).second)
      throw bad_request("output \"{}\" is asked for twice", port.name);
    outputs_.push_back(
        {port, supported_parameters(object).flag("binary_data").value_or(all_binary)});
  }
  if (!outputs_.empty()) return;
  for (const Signature::Output& port : signature_.outputs()) outputs_.push_back({port, all_binary});
}

NamedValues Inference::decode_inputs() const {
  NamedValues values;
  for (const auto& entry : inputs_) {
    const Input& input = entry.second;
    values[entry.first] = naming_input(entry.first, [&] {
      if (input.encoding == Encoding::kOneString)
        return Tensor::of(input.shape, std::vector{std::string(input.data)});
      return input.encoding == Encoding::kBinary
                 ? read_binary_tensor(input.data, input.type, input.shape, body_)
                 : read_json_tensor(input.data, input.type, input.shape);
    });
  }
  return values;
}

HttpReply Inference::reply_with(const std::vector<Value>& results) const {
  HttpReply reply{to_line(signature_.answer_to(id_))};
  std::string& body = reply.body;
  body.pop_back();
  body += R"(,"outputs":[)";
  std::vector<Tensor> binary;
  for (const auto& [port, is_binary] : outputs_) {
    if (std::holds_alternative<None>(results[port.index])) continue;
    const auto* tensor = std::get_if<Tensor>(&results[port.index]);
    if (tensor == nullptr || !datatype_of(tensor->type()))
      throw Refusal(Status::kModelFailed, "the protocol cannot carry output \"{}\"", port.name);
    if (body.back() != '[') body += ',';
    body += fmt::format(R"({{"name":{},"datatype":"{}","shape":[{}],)", to_line(port.name),
                        *datatype_of(tensor->type()), fmt::join(tensor->shape(), ","));
    if (is_binary) {
      body += fmt::format(R"("parameters":{{"binary_data_size":{}}})", binary_size_of(*tensor));
      binary.push_back(*tensor);
    } else {
      body += R"("data":)";
      append_json(body, *tensor);
    }
    body += '}';
  }
  body += "]}";
  if (binary.empty()) return reply;
  reply.content_type = "application/octet-stream";
  reply.headers.emplace_back(kJsonLength, std::to_string(body.size()));
  for (const Tensor& tensor : binary) append_binary(body, tensor);
  return reply;
}

}  // namespace troupe::server
