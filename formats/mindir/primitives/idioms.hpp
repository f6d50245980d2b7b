#pragma once

#include "formats/mindir/primitive_table.hpp"

// Short spellings of what many primitives write.
namespace troupe::core::mindir {

inline constexpr int64_t kPastTheEnd = INT64_MAX;

// The sizes of the axes in [first, end), which may count from the end.
Operand shape_of(Site& site, const Operand& x, int64_t first = 0, int64_t end = kPastTheEnd);
// As a scalar.
Operand size_along(Site& site, const Operand& x, int64_t axis);
Operand reshape(Site& site, const Operand& x, const Operand& sizes);
Operand flat(Site& site, const Operand& x);
Operand unsqueeze(Site& site, const Operand& x, const Integers& axes);
// A vector, shaped to broadcast along axis 1 of a tensor of this rank.
Operand along_channels(Site& site, const Operand& vector, int64_t rank);
Operand squeeze(Site& site, const Operand& x, const Integers& axes);
Operand swap_axes(Site& site, const Operand& x, int64_t rank, int64_t a, int64_t b);
Operand concat(Site& site, Operands parts, int64_t axis = 0);
Operand slice(Site& site, const Operand& x, int64_t axis, int64_t first, int64_t end);
Operand gather(Site& site, const Operand& x, const Operand& indices, int64_t axis = 0);
Operand broadcast_like(Site& site, const Operand& x, const Operand& like);
// 0, 1, ... up to a scalar.
Operand count_up_to(Site& site, const Operand& end);
// Null axes are all of them.
Operand reduce(Site& site, std::string type, const Operand& x, const Operand& axes, bool keeps);
// The operand itself if the factor is the constant 1.
Operand scaled(Site& site, const Operand& x, const Term& factor);

// The scalars of a tuple, or of a vector whose length is known.
Terms scalars_of(Site& site, const Term& term);
Term integer_term(int64_t integer);
// A result whose further items are the statistics or scratch space of training.
Term first_of_several(Site& site, Terms computed);
// Throws unless the size is known at load.
int64_t known_size(const SymbolicShape& shape, int64_t axis);
// Throws for a setting that Troupe does not implement.
void expect_supported(bool is_supported, std::string_view setting);

}  // namespace troupe::core::mindir
