#pragma once

#include <cstdint>
#include <string>

#include "base/element_type.hpp"
#include "base/error.hpp"

namespace troupe::core {

[[noreturn]] inline void refuse_type(ElementType type) {
  throw ModelError("element type {} is not allowed here", type);
}

// Calls body.operator()<T>() for the T among Types that `type` names, and refuses any other.
template <class... Types, class Body>
void with_type(ElementType type, const Body& body) {
  if (!((type == kTypeOf<Types> && (body.template operator()<Types>(), true)) || ...))
    refuse_type(type);
}

template <class Body>
void with_float_type(ElementType type, const Body& body) {
  with_type<float, double>(type, body);
}

template <class Body>
void with_integer_type(ElementType type, const Body& body) {
  with_type<int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t, uint8_t>(type, body);
}

template <class Body>
void with_numeric_type(ElementType type, const Body& body) {
  with_type<float, int64_t, int32_t, double, int16_t, int8_t, uint64_t, uint32_t, uint16_t,
            uint8_t>(type, body);
}

// For moving data: T has the size of an element, whatever its meaning.
template <class Body>
void with_storage_type(ElementType type, const Body& body) {
  struct SixteenBytes {
    uint64_t halves[2];
  };
  if (type == kString) return body.template operator()<std::string>();
  switch (size_of(type)) {
    case 1:
      return body.template operator()<uint8_t>();
    case 2:
      return body.template operator()<uint16_t>();
    case 4:
      return body.template operator()<uint32_t>();
    case 8:
      return body.template operator()<uint64_t>();
    default:
      return body.template operator()<SixteenBytes>();
  }
}

}  // namespace troupe::core
