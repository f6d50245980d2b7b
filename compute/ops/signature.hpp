#pragma once

#include <initializer_list>
#include <string_view>

#include "compute/op.hpp"

// Checks of an input against what its operator declares. Each lets an omitted input pass, and
// throws only where the mismatch is certain.
namespace troupe::core::signature {

void expect_type(const Fact& input, std::string_view name,
                 std::initializer_list<ElementType> allowed);
void expect_float(const Fact& input, std::string_view name);
void expect_shape(const Fact& input, std::string_view name, const Dims& expected);

// The sizes of an input that must have this rank.
Dims sizes_of(const Fact& input, std::string_view name, int64_t rank);

// What is known of an input that holds one integer, which may not be below `least`.
Dim count_in(const Fact& input, std::string_view name, int64_t least);

}  // namespace troupe::core::signature
