#include "generation/exported/decoder.hpp"

#include <algorithm>
#include <string_view>

#include "analysis/analyse.hpp"
#include "analysis/interpreter.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kPastPrefix = "past_key_values.";

template <class... Args>
[[noreturn]] void refuse_decoder(fmt::format_string<Args...> format, Args&&... args) {
  throw ModelError(
      "cannot generate with this model: {}\n  hint: a decoder takes input_ids and "
      "past_key_values.*, and gives logits and present.*",
      fmt::format(format, std::forward<Args>(args)...));
}

Decoder::Role role_of_input(const Port& port) {
  using enum Decoder::Role;
  constexpr std::pair<std::string_view, Decoder::Role> kRoles[] = {
      {"input_ids", kTokens},
      {"attention_mask", kMask},
      {"position_ids", kPositions},
      {"cache_position", kCachePositions},
      {"logits_to_keep", kLogitsToKeep},
      {"num_logits_to_keep", kLogitsToKeep},
      {"use_cache_branch", kUseCache}};
  for (const auto& [name, role] : kRoles) {
    if (port.name != name) continue;
    if (!port.declared.is_tensor() || port.declared.type == kUndefined)
      refuse_decoder("input \"{}\" is {}", port.name, port.declared);
    return role;
  }
  if (port.name.starts_with(kPastPrefix)) return kPast;
  if (!port.fallback) refuse_decoder("nothing says what to give input \"{}\"", port.name);
  return kDefault;
}

size_t decoder_output(const Program& program, const std::string& name) {
  const auto found = std::ranges::find(program.outputs, name, &Port::name);
  if (found == program.outputs.end()) refuse_decoder("it has no output \"{}\"", name);
  return found - program.outputs.begin();
}

// Besides the batch.
std::vector<int64_t> open_axes_of(const SymbolicShape& shape) {
  std::vector<int64_t> axes;
  for (int64_t axis = 1; shape.has_rank() && axis < shape.rank(); ++axis)
    if (!shape[axis].is_constant()) axes.push_back(axis);
  return axes;
}

// The first axis is the batch, and the only other open one counts tokens. ONNX Runtime's model
// builder leaves the size of a head open too. Analysis then finds it, once, in `outputs`.
Decoder::Cache cache_of_input(const Program& program, const Port& port, Facts& outputs) {
  const size_t present = decoder_output(program, "present." + port.name.substr(kPastPrefix.size()));
  const Fact& past = port.declared;
  SymbolicShape sizes = past.shape;
  if (const std::vector<int64_t> axes = open_axes_of(sizes); axes.size() > 1) {
    if (outputs.empty()) outputs = analyse(program, {.rewrites = false}).outputs;
    const SymbolicShape& found = outputs[present].shape;
    Dims dims = sizes.dims();
    if (found.has_rank() && found.rank() == sizes.rank())
      for (const int64_t axis : axes) dims[axis] = found[axis];
    sizes = std::move(dims);
  }
  const std::vector<int64_t> open_axes = open_axes_of(sizes);
  if (!past.is_tensor() || past.type == kUndefined || open_axes.size() != 1 || differ(sizes[0], 1))
    refuse_decoder("input \"{}\" is {}, and needs a batch of 1 and exactly one other open size",
                   port.name, past);
  Shape shape = {1};
  for (int64_t axis = 1; axis < sizes.rank(); ++axis)
    shape.push_back(axis == open_axes[0] ? 0 : sizes[axis].constant());
  return {Tensor(past.type, shape), open_axes[0], present};
}

// Some models build a square mask of the new tokens, and broadcast it over all keys.
bool fails_on_tokens_after_a_past(const Program& program, const Decoder& decoder) {
  constexpr int64_t kTokens = 2;
  constexpr int64_t kBefore = 3;
  return interpret(program, decoder.input_facts(program, kBefore, kTokens))[0].stop.has_value();
}

}  // namespace

Tensor single_element(const Port& input, int64_t element) {
  Shape shape;
  const SymbolicShape& declared = input.declared.shape;
  while (declared.has_rank() && shape.rank() < declared.rank()) shape.push_back(1);
  Tensor tensor(input.declared.type, shape);
  set_integer(tensor, 0, element);
  return tensor;
}

Decoder Decoder::of(const Program& program) {
  const auto tokens = std::ranges::find(program.inputs, "input_ids", &Port::name);
  if (tokens == program.inputs.end()) refuse_decoder("it has no input \"input_ids\"");

  Decoder decoder;
  Facts outputs;
  for (const Port& port : program.inputs) {
    const Role role = decoder.roles.emplace_back(role_of_input(port));
    if (role == Role::kPast) decoder.caches.push_back(cache_of_input(program, port, outputs));
    decoder.is_merged |= role == Role::kUseCache;
  }
  if (decoder.caches.empty()) refuse_decoder("it has no input \"{}*\"", kPastPrefix);

  if (const SymbolicShape& shape = tokens->declared.shape; shape.has_rank()) {
    if (shape.rank() != 2 || differ(shape[0], 1) || differ(shape[1], 1))
      refuse_decoder("input \"input_ids\" is {}, and cannot be [1,1]", tokens->declared);
    decoder.takes_one_token = shape[1].is(1);
  }
  decoder.logits = decoder_output(program, "logits");
  const SymbolicShape& logits = program.outputs[decoder.logits].declared.shape;
  if (logits.has_rank() && logits.rank() > 0 && logits[-1].is_constant())
    decoder.vocabulary = logits[-1].constant();
  decoder.needs_whole_prompt = !decoder.is_merged && !decoder.takes_one_token &&
                               fails_on_tokens_after_a_past(program, decoder);
  return decoder;
}

Facts Decoder::input_facts(const Program& program, const Dim& past, const Dim& step) const {
  auto cache = caches.begin();
  Facts inputs;
  for (size_t i = 0; i < roles.size(); ++i) {
    const Port& port = program.inputs[i];
    Fact& input = inputs.emplace_back(port.declared);
    if (roles[i] == Role::kTokens || roles[i] == Role::kPositions) input.shape = Dims{1, step};
    if (roles[i] == Role::kCachePositions) input.shape = Dims{step};
    if (roles[i] == Role::kMask) input.shape = Dims{1, past + step};
    if (roles[i] == Role::kDefault) input = Fact::constant(port.fallback);
    if (roles[i] == Role::kUseCache) input = Fact::constant(single_element(port, 1));
    if (roles[i] == Role::kPast) {
      Dims dims = SymbolicShape(cache->empty.shape()).dims();
      dims[cache++->axis] = past;
      input.shape = std::move(dims);
    }
  }
  return inputs;
}

}  // namespace troupe::core
