#include "graph/join.hpp"

#include <algorithm>
#include <tuple>

namespace troupe::core {
namespace {

constexpr int kDeepestCapture = 3;
constexpr size_t kMostCaptures = 1024;

Fact map_captures(Fact fact, FunctionRef<Fact(const Fact&)> change) {
  if (!fact.closures) return fact;
  std::vector<ClosureFact> closures = *fact.closures;
  for (ClosureFact& closure : closures)
    for (Fact& capture : closure.captures) capture = change(capture);
  fact.closures = std::make_shared<const std::vector<ClosureFact>>(std::move(closures));
  return fact;
}

Fact cut_below(const Fact& fact, int depth) {
  if (depth == 0 && fact.closures) return Fact::some_closure();
  return map_captures(fact, [&](const Fact& capture) { return cut_below(capture, depth - 1); });
}

Fact join_closures(const Fact& a, const Fact& b) {
  if (!a.closures || !b.closures) return Fact::some_closure();
  std::vector<ClosureFact> closures = *a.closures;
  closures.insert(closures.end(), b.closures->begin(), b.closures->end());
  return closure_fact(std::move(closures));
}

Fact join_sequences(const Fact& a, const Fact& b) {
  const SymbolicShape shape = a.length.is(0)   ? b.shape
                              : b.length.is(0) ? a.shape
                                               : join(a.shape, b.shape);
  return Fact::sequence(a.type == kUndefined ? b.type : a.type, shape,
                        a.length == b.length ? a.length : Dim::unknown());
}

Fact join_tensors(const Fact& a, const Fact& b) {
  std::optional<Dims> elements = a.elements();
  const std::optional<Dims> others = b.elements();
  const std::optional<Shape> shape = a.shape.concrete();
  if (!elements || !others || !shape || a.shape != b.shape) return {a.type, join(a.shape, b.shape)};
  for (size_t i = 0; i < elements->size(); ++i)
    if ((*elements)[i] != (*others)[i]) (*elements)[i] = Dim::unknown();
  return Fact::of_elements(a.type, *shape, std::move(*elements));
}

bool is_vague(const Fact& fact) {
  return fact.kind == FactKind::kNever || fact.kind == FactKind::kAny || fact.is_none();
}

}  // namespace

bool clash(const Fact& a, const Fact& b) {
  if (is_vague(a) || is_vague(b)) return false;
  return a.kind != b.kind || (a.type != b.type && a.type != kUndefined && b.type != kUndefined);
}

Fact join(const Fact& a, const Fact& b) {
  if (b.kind == FactKind::kNever || a == b) return a;
  if (a.kind == FactKind::kNever) return b;
  if (a.kind == FactKind::kAny || b.kind == FactKind::kAny || clash(a, b)) return Fact::any();
  Fact result;
  if (a.is_none() || b.is_none())
    result = (a.is_none() ? b : a).without_elements();
  else if (a.kind == FactKind::kClosure)
    result = join_closures(a, b);
  else
    result = a.is_sequence() ? join_sequences(a, b) : join_tensors(a, b);
  result.may_be_none = a.may_be_none || b.may_be_none || a.is_none() || b.is_none();
  return result.may_be_none ? result.without_elements() : result;
}

Fact closure_fact(std::vector<ClosureFact> closures) {
  const auto identity = [](const ClosureFact& closure) {
    return std::tuple(closure.function, closure.captures.size());
  };
  std::ranges::sort(closures, {}, identity);
  std::vector<ClosureFact> merged;
  for (ClosureFact& closure : closures) {
    if (closure.captures.size() > kMostCaptures) return Fact::some_closure();
    if (merged.empty() || identity(merged.back()) != identity(closure)) {
      merged.push_back(std::move(closure));
      continue;
    }
    for (size_t i = 0; i < closure.captures.size(); ++i)
      merged.back().captures[i] = join(merged.back().captures[i], closure.captures[i]);
  }
  Fact fact = Fact::some_closure();
  fact.closures = std::make_shared<const std::vector<ClosureFact>>(std::move(merged));
  return cut_below(fact, kDeepestCapture);
}

Fact map_dims(const Fact& fact, FunctionRef<Dim(const Dim&)> change) {
  Fact result = map_captures(fact, [&](const Fact& capture) { return map_dims(capture, change); });
  const auto changed = [&](Dims dims) {
    for (Dim& dim : dims) dim = change(dim);
    return dims;
  };
  if (!fact.symbolic_elements.empty())
    return Fact::of_elements(fact.type, *fact.shape.concrete(), changed(fact.symbolic_elements));
  if (fact.shape.has_rank()) result.shape = changed(fact.shape.dims());
  if (fact.is_sequence()) result.length = change(fact.length);
  return result;
}

}  // namespace troupe::core
