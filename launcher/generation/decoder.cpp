#include "launcher/generation/decoder.hpp"

#include <algorithm>
#include <string_view>

#include "base/error.hpp"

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

// The first axis is the batch, and the only other open one counts tokens.
Decoder::Cache cache_of_input(const Program& program, const Port& port) {
  const Fact& past = port.declared;
  std::vector<int64_t> open_axes;
  Shape shape;
  for (int64_t axis = 0; past.shape.has_rank() && axis < past.shape.rank(); ++axis) {
    const Dim& size = past.shape[axis];
    if (axis > 0 && !size.is_constant()) open_axes.push_back(axis);
    shape.push_back(axis == 0 ? 1 : size.is_constant() ? size.constant() : 0);
  }
  if (!past.is_tensor() || past.type == kUndefined || open_axes.size() != 1 ||
      differ(past.shape[0], 1))
    refuse_decoder("input \"{}\" is {}, and needs a batch of 1 and exactly one other open size",
                   port.name, past);
  return {Tensor(past.type, shape), open_axes[0],
          decoder_output(program, "present." + port.name.substr(kPastPrefix.size()))};
}

}  // namespace

Decoder Decoder::of(const Program& program) {
  const auto tokens = std::ranges::find(program.inputs, "input_ids", &Port::name);
  if (tokens == program.inputs.end()) refuse_decoder("it has no input \"input_ids\"");

  Decoder decoder;
  for (const Port& port : program.inputs) {
    const Role role = decoder.roles.emplace_back(role_of_input(port));
    if (role == Role::kPast) decoder.caches.push_back(cache_of_input(program, port));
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
  return decoder;
}

}  // namespace troupe::core
