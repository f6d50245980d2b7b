#pragma once

#include <map>

#include "formats/checkpoint/decoder/rotation.hpp"
#include "formats/checkpoint/decoder/step_writer.hpp"

// The part of a layer in which rows see each other.
namespace troupe::core {

// A mixer's result, and the product that remains to be done with it.
struct Mixed {
  Operand rows;
  Projection output;
};

// What layers hand to later ones.
struct SharedByLayers {
  Rotations rotations;
  std::map<int64_t, Operands> keys_and_values;  // by layer
  int64_t layer = 0;                            // the one being written
};

Mixed mix(const StepWriter& writer, const AttentionDescription& attention, const Operand& x,
          SharedByLayers& shared);
Mixed mix(const StepWriter& writer, const LatentAttentionDescription& attention, const Operand& x,
          SharedByLayers& shared);
Mixed mix(const StepWriter& writer, const GatedDeltaDescription& delta, const Operand& x,
          SharedByLayers& shared);

}  // namespace troupe::core
