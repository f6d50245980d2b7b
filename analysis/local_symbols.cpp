#include "analysis/local_symbols.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/join.hpp"

namespace troupe::core {

bool is_local_symbol(const std::string& name) {
  return name.starts_with('?');
}

void name_unknown_sizes(Fact& fact, VariableId id) {
  if (!fact.is_tensor() || fact.may_be_none || !fact.shape.has_rank() ||
      std::ranges::none_of(fact.shape.dims(), &Dim::is_unknown))
    return;
  Dims dims = fact.shape.dims();
  for (size_t axis = 0; axis < dims.size(); ++axis)
    if (dims[axis].is_unknown()) dims[axis] = Dim::symbol(fmt::format("?{}.{}", id, axis));
  fact.shape = std::move(dims);
}

Fact without_local_symbols(const Fact& fact) {
  return map_dims(fact, [](const Dim& dim) {
    return std::ranges::any_of(dim.symbols(), is_local_symbol) ? Dim::unknown() : dim;
  });
}

Fact with_own_local_symbols(const Fact& fact, size_t instance) {
  return map_dims(fact, [&](const Dim& dim) {
    return dim.substitute([&](const std::string& name) {
      return Dim::symbol(is_local_symbol(name) ? fmt::format("{}/{}", name, instance) : name);
    });
  });
}

}  // namespace troupe::core
