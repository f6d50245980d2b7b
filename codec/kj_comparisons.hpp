#pragma once

#include <kj/string.h>

// Cap'n Proto 0.9 counts on C++20 to reverse these comparisons, which only GCC does for it. Include
// this before any of its other headers.
#ifdef __clang__
namespace kj {

inline bool operator==(const char* a, const StringPtr& b) {
  return b.operator==(StringPtr(a));
}

inline bool operator!=(const char* a, const StringPtr& b) {
  return !b.operator==(StringPtr(a));
}

}  // namespace kj
#endif
