#pragma once

#include <span>
#include <vector>

#include "base/content_hash.hpp"
#include "base/fingerprint.hpp"
#include "base/function_ref.hpp"
#include "graph/program.hpp"

namespace troupe::core {

// For each weight, a name that is equal only for equal results of its recipe on this kind of CPU.
// That of a stored weight names its bytes, under whatever shape.
// `fingerprint_of` is called in parallel, for stored tensors that are not strings.
std::vector<ContentHash> recipe_keys(std::span<const Weight* const> weights,
                                     FunctionRef<Fingerprint(const Tensor&)> fingerprint_of);

// Runs the recipes. Each source is freed, or its pages dropped, after its last use.
std::vector<Tensor> evaluate_recipes(std::span<const Weight* const> weights);

}  // namespace troupe::core
