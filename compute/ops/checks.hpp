#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "compute/op.hpp"

// Checks of inputs against what their operator declares. Each throws only where the mismatch is
// certain.
namespace troupe::core {

void require_sequence(const Fact& input);
void require_tensor(const Fact& input);

void require_one_type(const Fact& a, const Fact& b);
void require_number(const Fact& input);  // any float, or an integer of a byte or more
void require_indices(const Fact& input, std::string_view name);  // int64 or int32

// These, and all that follow, let an omitted input pass.
void require_type(const Fact& input, std::string_view name,
                  std::initializer_list<ElementType> allowed);
void require_float(const Fact& input, std::string_view name);
void require_type_of_first(InputFacts in, std::initializer_list<size_t> others);
// Input 0 holds floats, and the others are of its type.
void require_float_inputs(InputFacts in, std::initializer_list<size_t> others = {});

void require_one_element(const Fact& input, std::string_view name);
void require_rank(const Fact& input, std::string_view name, int64_t rank);
void require_shape(const Fact& input, std::string_view name, const Dims& expected);

// The shape of an input that must have this rank, with unknown sizes if its rank is unknown.
SymbolicShape shape_of_rank(const Fact& input, std::string_view name, int64_t rank);

// What is known of an input that holds one integer, which may not be below `least`.
Dim count_in(const Fact& input, std::string_view name, int64_t least);

}  // namespace troupe::core
