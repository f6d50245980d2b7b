#include "analysis/rewrites/rewrite.hpp"

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

#define TROUPE_REWRITE(name) bool name(Editor& editor, const Node& node);
#include "analysis/rewrites/order.inc"
#undef TROUPE_REWRITE

RewriteCounts rewrite(Program& program) {
  using Rewrite = std::pair<const char*, bool (*)(Editor&, const Node&)>;
  static constexpr Rewrite kRewrites[] = {
#define TROUPE_REWRITE(name) {#name, name},
#include "analysis/rewrites/order.inc"
#undef TROUPE_REWRITE
  };

  RewriteCounts counts;
  for (Function& function : program.functions) {
    Editor editor(std::move(function));
    for (const auto& [name, apply] : kRewrites)
      if (const int64_t count = editor.apply(apply)) counts[name] += count;
    function = std::move(editor).finish();
  }
  return counts;
}

}  // namespace troupe::core
