// Shape arithmetic whose result is known in symbols becomes one node that reads those symbols from
// the earliest tensors. The tensors in the middle are then free to be fused away.

#include <algorithm>

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

bool read_sizes_early(Editor& editor, const Node& node) {
  if (is(&node, "troupe.Sizes")) return false;
  bool changed = false;
  for (VariableId output : node.outputs) {
    const Fact& fact = editor.fact(output);
    if (fact.symbolic_elements.empty()) continue;

    std::vector<std::string> symbols;
    std::vector<VariableId> tensors;
    std::vector<int64_t> axes;
    const auto renamed = [&](const std::string& symbol) {
      const auto source = editor.source_of(symbol);
      if (!source) return Dim::unknown();
      const size_t index = std::ranges::find(symbols, symbol) - symbols.begin();
      if (index == symbols.size()) {
        symbols.push_back(symbol);
        tensors.push_back(source->tensor);
        axes.push_back(source->axis);
      }
      return Dim::symbol("x" + std::to_string(index));
    };
    std::vector<std::string> formulas;
    for (const Dim& element : fact.symbolic_elements)
      if (const Dim formula = element.substitute(renamed); !formula.is_unknown())
        formulas.push_back(to_string(formula));
    if (formulas.size() != fact.symbolic_elements.size()) continue;

    const Shape shape = *fact.shape.concrete();
    const Operation sizes =
        Operation::own("Sizes", {{"formulas", formulas},
                                 {"axes", axes},
                                 {"type", static_cast<int64_t>(fact.type)},
                                 {"shape", std::vector<int64_t>(shape.begin(), shape.end())}});
    editor.replace(output, editor.add(sizes, tensors));
    changed = true;
  }
  return changed;
}

}  // namespace troupe::core
