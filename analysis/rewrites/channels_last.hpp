#pragma once

#include <cstdint>
#include <vector>

#include "analysis/rewrites/editor.hpp"

// Packed convolutions work on channels-last images. Each begins between two Transposes; the one
// after it then moves down the graph until it meets, and cancels, the one before the next.
namespace troupe::core {

// For each axis of a planar image, where it lies in a channels-last one.
std::vector<int64_t> channels_last_axes(int64_t rank);

// The same image in the other layout. The rank must be known.
VariableId as_channels_last(Editor& editor, VariableId planar);
VariableId as_planar(Editor& editor, VariableId channels_last);

// What as_planar() made the variable from, or else kOmitted.
VariableId channels_last_origin(const Editor& editor, VariableId planar);
// Whether as_channels_last() would add no Transpose.
bool has_channels_last_form(const Editor& editor, VariableId planar);

}  // namespace troupe::core
