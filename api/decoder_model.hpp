#pragma once

#include "api/bridge.hpp"
#include "generation/generation_plan.hpp"

// What generation takes of a model and of the public options.
namespace troupe::core {

DecoderModel decoder_of(const Model& model);
GenerationSettings settings_for(const Model& model, const GeneratorOptions& options);

}  // namespace troupe::core
