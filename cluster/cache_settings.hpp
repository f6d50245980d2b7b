#pragma once

#include <cstdint>
#include <filesystem>

namespace troupe::core {

inline constexpr uint64_t kDefaultCacheBytes = uint64_t{16} << 30;

// $TROUPE_CACHE, else $XDG_CACHE_HOME/troupe, else ~/.cache/troupe.
std::filesystem::path default_cache_folder();
// $TROUPE_CACHE_BYTES, else kDefaultCacheBytes. Throws an InputError if that is no number.
uint64_t default_cache_bytes();

}  // namespace troupe::core
