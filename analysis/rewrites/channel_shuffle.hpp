#pragma once

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

// A channel shuffle splits the channels of an image into groups, transposes those, and joins them.
// If the node ends one whose image came from a channels-last one, this adds it in that layout.
// Otherwise it gives kOmitted.
VariableId shuffled_channels_last(Editor& editor, const Node& node);

}  // namespace troupe::core
