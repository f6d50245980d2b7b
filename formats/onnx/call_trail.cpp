#include "formats/onnx/call_trail.hpp"

#include "graph/program.hpp"

namespace troupe::core::onnx {
namespace {

std::string describe_node(const Node& node) {
  return to_string(
      core::Node{.name = name_of(node), .operation = {.type = node.type, .domain = node.domain}});
}

}  // namespace

int32_t CallTrail::record_call() {
  calls_.push_back(here_);
  return static_cast<int32_t>(calls_.size() - 1);
}

Error CallTrail::locate(const Error& error) const {
  constexpr size_t kLongestChain = 12;
  std::string message = here_.node == nullptr ? "" : describe_node(*here_.node) + ": ";
  message += fmt::format("{}\n  in:   {}", error.what(), here_.scope);
  size_t count = 0;
  for (int32_t call = here_.call; call != kNoCall; call = calls_[call].call)
    if (++count <= kLongestChain)
      message +=
          fmt::format("\n  from: {} in {}", describe_node(*calls_[call].node), calls_[call].scope);
  if (count > kLongestChain) message += fmt::format("\n  and {} more calls", count - kLongestChain);
  return {error.kind(), message};
}

std::string shortened(std::string_view name) {
  constexpr size_t kLongestName = 200;
  if (name.size() <= kLongestName) return std::string(name);
  size_t end = kLongestName;
  const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (end > 0 && continues_character(name[end])) --end;
  return std::string(name.substr(0, end)) + "...";
}

std::string name_of(const Node& node) {
  if (!node.name.empty()) return shortened(node.name);
  for (const std::string& output : node.outputs)
    if (!output.empty()) return shortened(output);
  return shortened(node.type);
}

}  // namespace troupe::core::onnx
