#pragma once

#include <cstddef>
#include <span>

#include "base/content_hash.hpp"

namespace troupe::core {

// Hashes whole chunks side by side, one in each lane of a vector, to the very values that libsodium
// gives one at a time. Hashing would otherwise be most of a model's first load.
// Returns how many of the first chunks it did, which may be none.
size_t hash_chunks_in_lanes(std::span<const std::byte> content, ContentHash* hashes);

}  // namespace troupe::core
