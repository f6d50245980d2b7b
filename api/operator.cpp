#include "api/bridge.hpp"
#include "graph/attribute_names.hpp"

namespace troupe {
namespace {

struct InnerAttribute {
  core::Attribute operator()(const Tensor& tensor) const { return core::Access::inner(tensor); }
  core::Attribute operator()(const auto& plain) const { return plain; }
};

// These are calls, not kernels, so the table does not have them.
constexpr std::tuple<const char*, int, const char*> kControlFlow[] = {
    {"If", 1, ""},
    {"Loop", 1, "Without a `cond` input, the body's condition is ignored."},
    {"Scan", 8, ""},
    {"SequenceMap", 17, ""},
};

}  // namespace

Operator::Operator(const std::string& type, const Attributes& attributes, int output_count,
                   int opset)
    : operator_(core::guarded([&] {
        constexpr int kMostOutputs = 1 << 16;
        if (output_count < 1 || output_count > kMostOutputs)
          throw core::InputError("an operator cannot have {} outputs", output_count);
        if (opset > core::kNewestOpset || type.starts_with(core::kTroupeDomain))
          throw core::ModelError("operator {} (opset {}) is not supported", type, opset);
        core::Operation operation{.type = type, .version = opset, .output_count = output_count};
        for (const auto& [name, attribute] : attributes)
          operation.attributes[name] = std::visit(InnerAttribute(), attribute);
        expect_known_attributes(operation);
        return std::make_shared<const core::PreparedOperator>(std::move(operation));
      })) {}

std::string describe_operators() {
  std::map<std::string, std::pair<int, std::string>> rows;
  for (const auto& [name, since, note] : kControlFlow) rows[name] = {since, note};
  for (const auto& [name, entry] : core::OpTable::all().entries())
    if (!name.starts_with(core::kTroupeDomain)) rows[name] = {entry.spec.since, entry.spec.note};
  std::string text = "| operator | from opset | notes |\n| --- | --- | --- |\n";
  for (const auto& [name, row] : rows)
    text += fmt::format("| {} | {} | {} |\n", name, row.first, row.second);
  return text;
}

}  // namespace troupe
