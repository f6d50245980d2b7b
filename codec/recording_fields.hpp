#pragma once

#include "base/trace/recording.hpp"
#include "codec/fields.hpp"

// The Cap'n Proto form of a recording. Private to codec/.
namespace troupe::core::schema {

void write_recording(Recording::Builder out, const core::Recording& recording);
// Throws a ClusterError for an event that no recorder would have made.
core::Recording read_recording(Recording::Reader in);

}  // namespace troupe::core::schema
