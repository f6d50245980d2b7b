#pragma once

#include <span>

#include "graph/weight_part.hpp"

// Reading weights that lie in files, without ever holding much of them in memory.
namespace troupe::core {

// Lets these bytes of the tensor leave this process, if they lie in a file.
void drop_pages(const Tensor& tensor, std::span<const std::byte> bytes);

// At most so many of a part's bytes, from `start` on, copied unless it is a whole weight.
// Their pages leave this process no later than the chunk is freed.
Tensor chunk_of(const WeightPart& part, size_t start, size_t most_bytes);

}  // namespace troupe::core
