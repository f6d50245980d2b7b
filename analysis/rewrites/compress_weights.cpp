#include "analysis/rewrites/compress_weights.hpp"

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

int64_t compress_weights(Program& program, const std::string& format) {
  int64_t count = 0;
  const auto compress_inputs = [&](Editor& editor, const Node& node) {
    for (const VariableId& input : node.inputs) {
      const auto packed = editor.weight(input);
      if (!packed || !packed->recipe.is_own("PackMatrix") || packed->recipe.has("compression"))
        continue;
      Operation pack = packed->recipe;
      pack.attributes["compression"] = format;
      editor.replace(input, editor.derive(pack, {editor.constant(packed->sources[0])}));
      ++count;
    }
    return false;
  };
  for (Function& function : program.functions) {
    Editor editor(std::move(function));
    editor.apply(compress_inputs);
    function = std::move(editor).finish();
  }
  return count;
}

}  // namespace troupe::core
