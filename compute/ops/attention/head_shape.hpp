#pragma once

#include <cstdint>
#include <string_view>

#include "compute/kernels/attend.hpp"
#include "graph/fact.hpp"

// ONNX's attention operators take [batch, head, length, size], or [batch, length, head * size]
// with the number of heads in an attribute.
namespace troupe::core {

struct HeadShape {
  Dim batch;
  Dim heads;
  Dim length;
  Dim size;

  // `heads` is the attribute, or 0 without one. Throws for a shape of neither form.
  static HeadShape of(std::string_view name, const SymbolicShape& shape, int64_t heads);

  SymbolicShape split() const { return Dims{batch, heads, length, size}; }
  SymbolicShape joined() const { return Dims{batch, length, heads * size}; }
};

// Throws if the two sizes certainly differ, and else gives the more telling.
Dim agreed_size(std::string_view what, const Dim& a, const Dim& b);

// Throws unless each head of keys can serve equally many heads of queries.
void expect_head_groups(const Dim& query_heads, const Dim& key_heads);

HeadMatrices head_matrices(const Tensor& tensor, int64_t heads);
// A mask for a single key is repeated for this many.
HeadMatrices mask_matrices(const Tensor& mask, int64_t keys);

}  // namespace troupe::core
